"""Data sets that start from arrays, a DataFrame or a generator."""

import datetime
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import counting, ns, numbers

_COLUMNS = {
    "int": np.array([1, 2, 3], np.int16),
    "big_endian": np.array([1, 2, 3], ">i4"),
    "list": [1, 2, 3],
    "half": np.array([0.5, 1, 2], np.float16),
    "flag": [True, False, True],
    "image": np.arange(12, dtype=np.uint8).reshape(3, 2, 2),
    "nested": [[1, 2], [3, 4], [5, 6]],
    "tokens": [np.arange(size) for size in (2, 0, 1)],
    "text": ["a", "", "é"],
    "text_array": np.array(["a", "bc", ""]),
    "bytes": [b"a", b"", b"\0"],
    "nullable": [1.5, None, 3.0],
    "nullable_text": [None, "b", "c"],
    "nullable_vector": [np.ones(2), None, np.zeros(2)],
    "masked": np.ma.array([1, 2, 3], mask=[0, 1, 0]),
    "json": [{"a": [1]}, {}, {"b": None}],
    "date": [datetime.date(2020, 1, day) for day in (1, 2, 3)],
    "time": np.array(["1960-01-01T01:02:03", "2020-01-02", "2020-01-03"], "datetime64[s]"),
}


def shown(value):
    """With containers and dtypes, which `==` would pass over."""
    if isinstance(value, dict):
        return {name: shown(one) for name, one in value.items()}
    if isinstance(value, pr.Ragged):
        return "ragged", [shown(one) for one in value]
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.shape, value.tolist()
    return type(value), value


def check_as_written(data, path):
    pr.write(path, data)
    for view in (
        lambda rows: rows,
        lambda rows: rows[::-1].shuffle().batch(2),
        lambda rows: rows.map(dict).batch(2),
    ):
        assert list(map(shown, view(pr.from_arrays(data)))) == list(map(shown, view(pr.open(path))))


@pytest.mark.parametrize("name", _COLUMNS)
def test_rows_and_batches_are_as_they_would_be_once_written(tmp_path, name):
    check_as_written({name: _COLUMNS[name]}, tmp_path / "one.prec")


def test_a_data_frame_is_taken_too(tmp_path, peer):
    pandas = peer("pandas")
    columns = {name: _COLUMNS[name] for name in ("int", "text", "half", "time", "tokens")}
    columns["maybe"] = pandas.array([1, None, 3], "Int32")
    columns["kind"] = pandas.Categorical(["x", "y", "x"])
    check_as_written(pandas.DataFrame(columns, index=[7, 3, 5]), tmp_path / "frame.prec")


def test_changing_a_row_or_a_batch_leaves_the_data_set_alone():
    rows = pr.from_arrays({name: _COLUMNS[name] for name in ("image", "tokens", "json")})
    before = list(map(shown, rows))
    row, batch = rows[0], rows.batch(3)[0]
    row["image"][:] = row["tokens"][:] = batch["image"][:] = batch["tokens"].values[:] = 9
    row["json"]["a"].append(2)
    batch["json"][0].clear()
    assert list(map(shown, rows)) == before


@given(st.slices(20), st.slices(20), st.booleans())
def test_slices_are_those_of_a_list(first, second, mapped):
    rows = numbers(20).map(dict) if mapped else numbers(20)
    view = pickle.loads(pickle.dumps(rows[first][second]))
    assert ns(view) == ns(view.batch(3)) == list(range(20))[first][second]


@pytest.mark.parametrize("data", [{}, {"a": [1], "b": [1, 2]}, {"a": 1}, np.arange(3), None])
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(pr.PageRecordError):
        pr.from_arrays(data)


def test_a_generator_function_is_called_for_each_pass():
    rows = counting(3)
    assert ns(rows) == ns(rows) == [0, 1, 2]


def test_a_spent_generator_is_an_error_and_not_an_empty_epoch():
    rows = pr.from_generator({"n": n} for n in range(3))
    assert ns(rows) == [0, 1, 2]
    with pytest.raises(UsageError, match="only once"):
        list(rows)


def test_a_generator_may_give_one_dict_again_and_again():
    def rows():
        row = {}
        for row["n"] in range(4):
            yield row

    assert ns(pr.from_generator(rows).batch(4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("rows", [3, "rows.csv", {"n": [1]}, lambda: None, lambda: {"n": 1}])
def test_what_gives_no_rows_is_refused(rows):
    with pytest.raises(ArgumentTypeError, match="from_generator"):
        list(pr.from_generator(rows))


@pytest.mark.parametrize("wrap", [lambda array: {"a": array}, lambda array: (array,)])
def test_a_generator_may_reuse_its_array(wrap):
    def rows():
        buffer = np.zeros(2)
        for number in range(3):
            buffer[:] = number
            yield wrap(buffer)

    (batch,) = pr.from_generator(rows).batch(3)
    assert batch["a" if isinstance(batch, dict) else 0][:, 0].tolist() == [0, 1, 2]
