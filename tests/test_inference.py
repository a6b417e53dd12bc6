"""`pr.write` finds the schema in the data."""

import datetime as dt

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import SCHEMA, create, files, ids, make_rows


@pytest.mark.parametrize(
    ("values", "spec"),
    [
        ([True, False], {"type": "bool"}),
        ([1, -2], {"type": "int64"}),
        ([1, 2**63], {"type": "uint64"}),
        ([1, 2.5], {"type": "float64"}),
        ([np.float32(1), np.float32(2)], {"type": "float32"}),
        ([np.uint8(1), np.int8(-1)], {"type": "int16"}),
        ([None, 1], {"type": "int64", "nullable": True}),
        ([None, None], {"type": "string", "nullable": True}),
        (["a", ""], {"type": "string"}),
        ([b"a", bytearray()], {"type": "bytes"}),
        ([dt.date(2020, 1, 2)], {"type": "date"}),
        ([dt.datetime(2020, 1, 2, tzinfo=dt.timezone.utc)], {"type": "timestamp"}),
        ([{"a": 1}, ["b"]], {"type": "json"}),
        ([[1, 2], [], [0.5]], {"type": "float64", "shape": [-1]}),
        ([np.ones((2, 3), "uint8")] * 2, {"type": "uint8", "shape": [2, 3]}),
        ([np.ones((0, 4), "float16"), np.ones((2, 4), "float16")], {"type": "float16", "shape": [-1, 4]}),
    ],
)
def test_rows_and_columns_give_the_same_type(tmp_path, values, spec):
    rows = [{"x": value} for value in values]
    for name, data in {"list": rows, "iterator": iter(rows), "columns": {"x": values}}.items():
        pr.write(tmp_path / name, data)
        reader = pr.open(tmp_path / name)
        assert reader.schema == {"x": spec}
        assert all(
            np.array_equal(row["x"], value) or row["x"] == value
            for row, value in zip(reader, values, strict=True)
        )


def test_an_array_gives_its_dtype_and_shape_even_without_rows(tmp_path):
    pr.write(tmp_path / "t", {"image": np.zeros((0, 2, 3), "uint8"), "name": np.array([], "U1")})
    assert pr.open(tmp_path / "t").schema == {
        "image": {"type": "uint8", "shape": [2, 3]},
        "name": {"type": "string"},
    }


def test_columns_that_can_be_read_only_once_are_written_whole(tmp_path):
    pr.write(tmp_path / "t", {"id": iter(range(5)), "name": map(str, range(5))})
    assert list(pr.open(tmp_path / "t")) == [{"id": i, "name": str(i)} for i in range(5)]


def test_rows_of_a_masked_array_give_a_nullable_field(tmp_path):
    grid = np.ma.MaskedArray([[1, 2], [3, 4]], [[0, 0], [1, 1]], dtype="int8")
    pr.write(tmp_path / "t", [{"one": row[0], "pair": row} for row in grid])
    reader = pr.open(tmp_path / "t")
    assert reader.schema == {
        "one": {"type": "int8", "nullable": True},
        "pair": {"type": "int8", "shape": [2], "nullable": True},
    }
    assert reader[1] == {"one": None, "pair": None}


def test_a_long_iterator_is_written_whole(tmp_path):
    pr.write(tmp_path / "t", ({"id": i} for i in range(25_000)), index=["id"], shard_num=2)
    assert ids(tmp_path / "t") == list(range(25_000))
    assert pr.open(tmp_path / "t").index_fields == ["id"]
    assert files(tmp_path) == ["t0", "t0.db", "t1", "t1.db"]


def test_a_late_value_that_breaks_the_guess_is_refused_and_not_rounded(tmp_path):
    with pytest.raises(pr.RowError, match=r'row 25000, field "x": 0\.5 does not fit int64'):
        pr.write(tmp_path / "t", ({"x": i if i < 25_000 else 0.5} for i in range(25_001)))
    assert files(tmp_path) == []


def test_a_batch_keeps_its_types_after_it_was_looked_at(tmp_path):
    batch = pr.open(create(tmp_path / "a", make_rows(0, 3))).take([0, 1, 2])
    assert batch["data"].shapes.tolist() == [[40]] * 3
    pr.write(tmp_path / "b", batch)
    assert pr.open(tmp_path / "b").schema == SCHEMA


def test_a_reader_gives_its_own_schema_and_may_replace_its_own_set(tmp_path):
    schema = {"x": {"type": "int8", "nullable": True, "classes": ["a", "b"]}}
    pr.write(tmp_path / "t", {"x": [0, 1, 1]}, schema)
    pr.write(tmp_path / "t", pr.open(tmp_path / "t")[:2], overwrite=True)
    assert pr.open(tmp_path / "t").schema == schema
    assert list(pr.open(tmp_path / "t")) == [{"x": 0}, {"x": 1}]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([], pr.SchemaError, "no rows to infer a schema from"),
        ({}, pr.SchemaError, "at least one field"),
        ([{"x": 1}, {"x": "a"}], pr.SchemaError, 'field "x": cannot infer a type from values of int and str'),
        ({"x": np.ones(1, complex)}, pr.SchemaError, 'field "x": no type holds complex128'),
        ([{"x": 1}, {"x": 1, "y": 2}], pr.RowError, 'row 1, field "y"'),
        ([{"x": 1}, 2], pr.RowError, "row 1: expected a dict"),
        ({"x": [0.5, 2**53 + 1]}, pr.RowError, 'row 1, field "x"'),
        ("rows.csv", TypeError, "iterable of dicts"),
    ],
)
def test_data_without_a_schema_that_fits_leaves_nothing(tmp_path, data, error, message):
    with pytest.raises(error, match=message):
        pr.write(tmp_path / "t", data)
    assert files(tmp_path) == []
