"""A batch is the same whether the core gathers it or it is put together from rows."""

import collections
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.frameworks.passes import as_array
from pagerecord.schema import Field
from sample_sets import create, exact
from test_round_trip import specs, values_of

Pair = collections.namedtuple("Pair", ["x", "y"])


def form(value):
    """Everything about a batch: containers, dtypes, shapes, masks and values."""
    if isinstance(value, dict):
        return [(name, form(column)) for name, column in value.items()]
    if isinstance(value, pr.Ragged):
        return "ragged", [form(part) for part in (value.values, value.offsets, value.shapes, value.mask)]
    if isinstance(value, np.ma.MaskedArray):
        return "masked", form(value.data), form(value.mask)
    if isinstance(value, np.ndarray):
        assert value.flags.writeable
        return (value.shape, exact(value.tolist())) if value.dtype == object else exact(value)
    return value


def forms(batches):
    return [form(batch) for batch in batches]


def one_batch(rows, **options):
    (batch,) = pr.from_generator(rows).batch(len(rows), **options)
    return batch


@st.composite
def tables(draw):
    schema = {f"f{at}": draw(specs()) for at in range(draw(st.integers(1, 6)))}
    row = st.fixed_dictionaries({name: values_of(spec) for name, spec in schema.items()})
    return schema, draw(st.lists(row, min_size=1, max_size=7))


@given(table=tables(), size=st.integers(1, 5), drop=st.booleans())
@pytest.mark.parametrize("pad", [None, 1])
def test_every_route_gives_the_native_batches(table, size, drop, pad):
    schema, rows = table
    with tempfile.TemporaryDirectory() as folder, pr.open(create(Path(folder, "t"), rows, 1, schema)) as ds:
        expected = forms(ds.batch(size, drop, pad=pad))
        assert len(expected) == (len(rows) // size if drop else -(-len(rows) // size))
        cached = ds.cache()
        routes = [ds.map(dict), ds.map(dict, 2), ds.filter(bool), pr.concat([ds[:1], ds[1:]]), ds.prefetch()]
        for route in [*routes, cached, cached]:
            assert forms(route.batch(size, drop, pad=pad)) == expected
        cached = ds.batch(size, drop, pad=pad).cache()
        assert forms(cached) == forms(cached) == expected


@pytest.fixture
def texts(tmp_path):
    schema = {
        "tokens": {"type": "int32", "shape": [-1]},
        "flags": {"type": "uint8", "shape": [2]},
        "label": {"type": "int8"},
        "data": {"type": "bytes"},
        "notes": {"type": "json"},
    }
    rows = [
        {"tokens": [7] * n, "flags": [n, n], "label": n, "data": b"x" * n, "notes": [n, n]} for n in (2, 0, 3)
    ]
    return pr.open(create(tmp_path / "t", rows, 1, schema))


@pytest.fixture(params=["native", "from rows"])
def either(request, texts):
    return texts if request.param == "native" else texts.map(dict)


def test_pad_fills_what_varies_and_leaves_the_rest(either):
    (batch,) = either.batch(3, pad=-1)
    assert exact(batch["tokens"]) == exact(np.array([[7, 7, -1], [-1, -1, -1], [7, 7, 7]], "int32"))
    assert exact(batch["flags"]) == exact(np.array([[2, 2], [0, 0], [3, 3]], "uint8"))
    assert isinstance(batch["data"], pr.Ragged)


def test_pad_to_gives_every_batch_one_shape(either):
    first, last = either.batch(2, pad={"tokens": 9}, pad_to={"tokens": 4, "flags": 3, "data": 3})
    assert first["tokens"].tolist() == [[7, 7, 9, 9], [9, 9, 9, 9]]
    assert last["flags"].tolist() == [[3, 3, 0]]
    assert first["data"].tobytes() == b"xx\0\0\0\0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pad_to": {"tokens": 2}}, r'"tokens".*\(3,\).*\(2,\)'),
        ({"pad_to": {"token": 9}}, 'no field "token"'),
        ({"pad_to": {"label": 9}}, '"label" holds no arrays'),
        ({"pad": 0.5}, '"tokens".*0.5 does not fit int32'),
    ],
)
def test_padding_that_cannot_be_done_is_refused(either, options, message):
    with pytest.raises(ValueError, match=message):
        list(either.batch(3, **options))


def test_a_field_follows_what_a_map_makes_of_it(texts):
    def change(row):
        return {"tokens": np.ones(2), "label": row["label"] * 100, "notes": np.array(row["notes"], "int16")}

    (batch,) = texts.map(change).batch(3)
    assert exact(batch["tokens"]) == exact(np.ones((3, 2)))
    assert batch["label"].tolist() == [200, 0, 300]
    assert exact(batch["notes"]) == exact(np.array([[2, 2], [0, 0], [3, 3]], "int16"))


def test_integers_are_never_rounded():
    assert one_batch([2**63 + 1, -1]).tolist() == [2**63 + 1, -1]


def test_tuples_and_bare_arrays():
    x, y = one_batch([(np.zeros(2, "f4"), 1), (np.ones(2, "f4"), 2)])
    assert (x.dtype, x.tolist(), y.tolist()) == ("f4", [[0, 0], [1, 1]], [1, 2])
    pair = one_batch([Pair([1], "a"), Pair([2, 3], "b")], pad=0)
    assert (pair.x.tolist(), pair.y.tolist()) == ([[1, 0], [2, 3]], ["a", "b"])
    assert one_batch([np.arange(1), np.arange(2)], pad=5).tolist() == [[0, 5], [0, 1]]
    with pytest.raises(ValueError, match='no field "x" to pad'):
        one_batch([([1], 1), ([2], 2)], pad_to={"x": 3})


def test_pad_reaches_into_nested_rows():
    inputs, labels = one_batch([({"ids": [1]}, 0), ({"ids": [2, 3]}, 1)], pad=0)
    assert (inputs["ids"].tolist(), labels.tolist()) == ([[1, 0], [2, 3]], [0, 1])
    batch = one_batch([{"pair": ([1], [])}, {"pair": ([], [2])}], pad=9)
    assert [side.tolist() for side in batch["pair"]] == [[[1], [9]], [[9], [2]]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"x": [1]}, {"x": [1, 2]}], r'"x" has shape \(1,\).*\(2,\).*pad='),
        ([{"x": 1}, {"y": 1}], r"differ in their fields.*'x'.*'y'"),
        ([{"x": 1}, 5], "differ in their fields"),
        ([5, {"x": 1}], "differ in their fields"),
        ([(1, 2), (1,)], "tuples of one length"),
    ],
)
def test_rows_that_do_not_go_together_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        one_batch(rows)


def test_a_custom_collate_gets_the_rows_and_is_blamed(texts):
    for source in texts, texts.filter(bool):
        assert list(source.batch(2, collate=lambda rows: [row["label"] for row in rows])) == [[2, 0], [3]]
        with pytest.raises(IndexError) as caught:
            list(source.batch(2, collate=lambda rows: rows[1]))
        assert caught.value.row_id == 2
    with pytest.raises(ValueError, match="either collate, or pad"):
        texts.batch(2, pad=0, collate=list)


@pytest.mark.parametrize(
    ("kind", "value", "dtype"),
    [
        ("uint8", 7, "uint8"),
        ("uint8", 300, "int64"),
        ("float32", 0.5, "float32"),
        ("float32", 1e300, "float64"),
    ],
)
def test_a_single_number_for_a_framework_keeps_its_fields_dtype_only_if_it_fits(kind, value, dtype):
    array = as_array("n", value, Field("n", kind))
    assert (array.shape, array.dtype, array.item()) == ((), dtype, value)
