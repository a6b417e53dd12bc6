"""Arrow tables and DataFrames are written as columns, with their types and nulls."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pagerecord as pr
from sample_sets import exact

NOON = dt.datetime(2020, 1, 2, 12, tzinfo=dt.timezone.utc)


def written(path, data, schema=None):
    pr.write(path, data, schema)
    reader = pr.open(path)
    return reader.schema["x"], [row["x"] for row in reader]


@pytest.mark.parametrize(
    ("arrow_type", "value", "spec"),
    [
        (pa.bool_(), True, {"type": "bool"}),
        (pa.int64(), 2**60 + 1, {"type": "int64"}),
        (pa.uint64(), 2**64 - 1, {"type": "uint64"}),
        (pa.float32(), np.nan, {"type": "float32"}),
        (pa.string(), "é\0", {"type": "string"}),
        (pa.large_binary(), b"", {"type": "bytes"}),
        (pa.dictionary(pa.int8(), pa.string()), "cat", {"type": "string"}),
        (pa.date32(), NOON.date(), {"type": "date"}),
        (pa.date64(), NOON.date(), {"type": "date"}),
        (pa.timestamp("ns", "+09:00"), NOON, {"type": "timestamp"}),
        (pa.list_(pa.int16()), np.array([1, 2], np.int16), {"type": "int16", "shape": [-1]}),
        (pa.list_(pa.float32(), 2), np.array([0.1, 2], np.float32), {"type": "float32", "shape": [2]}),
        (pa.list_(pa.string()), ["a", "b"], {"type": "json"}),
        (pa.struct([("a", pa.int8())]), {"a": 1}, {"type": "json"}),
    ],
    ids=str,
)
def test_an_arrow_column_keeps_its_type_and_nulls(tmp_path, arrow_type, value, spec):
    chunks = [pa.array(part, arrow_type) for part in ([None, value], [], [value, None])]
    table = pa.table({"x": pa.chunked_array(chunks)})
    assert exact(list(written(tmp_path / "a", table.slice(1, 2)))) == exact([spec, [value, value]])
    with_nulls = [{**spec, "nullable": True}, [value, None]]
    assert exact(list(written(tmp_path / "b", table.to_batches()[-1]))) == exact(with_nulls)


@pytest.mark.parametrize(
    ("series", "kind", "values"),
    [
        (pd.Series([1, 2], index=[9, 0], dtype="int16"), "int16", [1, 2]),
        (pd.Series([0.5, np.nan]), "float64", [0.5, np.nan]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), "int64", [2**60 + 1, None]),
        (pd.Series([True, None], dtype="boolean"), "bool", [True, None]),
        (pd.Series(["a", None]), "string", ["a", None]),
        (pd.Series(["a", None], dtype="category"), "string", ["a", None]),
        (pd.Series([b"a", b""]), "bytes", [b"a", b""]),
        (pd.Series([NOON, None]).dt.tz_convert("+09:00"), "timestamp", [NOON, None]),
    ],
)
def test_a_pandas_column_keeps_its_type_and_nulls(tmp_path, series, kind, values):
    spec = {"type": kind, "nullable": True} if None in values else {"type": kind}
    forms = [series.to_frame("x"), {"x": series}, {"x": series.array}, {"x": pd.Index(series)}]
    for number, data in enumerate(forms):
        assert exact(list(written(tmp_path / f"{number}.prec", data))) == exact([spec, values])


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame])
def test_a_table_is_checked_against_a_given_schema(tmp_path, make):
    schema = {"x": {"type": "int8"}}
    assert written(tmp_path / "a", make({"x": [1, 2]}), schema) == (schema["x"], [1, 2])
    with pytest.raises(pr.RowError, match='row 1, field "x": 300 does not fit int8'):
        pr.write(tmp_path / "b", make({"x": [1, 300]}), schema)
    with pytest.raises(pr.RowError, match='row 1, field "x": expected string, found None'):
        pr.write(tmp_path / "b", make({"x": ["a", None]}), {"x": {"type": "string"}})


def test_a_pandas_column_held_by_arrow_keeps_its_arrow_type(tmp_path):
    series = pd.Series([[1], None], dtype=pd.ArrowDtype(pa.list_(pa.int8())))
    expected = [{"type": "int8", "shape": [-1], "nullable": True}, [np.array([1], np.int8), None]]
    assert exact(list(written(tmp_path / "t", series.to_frame("x")))) == exact(expected)


@pytest.mark.parametrize("value", [pa.array([1, None]), pd.Series([1, None], dtype="Int64")])
def test_a_null_within_an_array_does_not_become_nan(tmp_path, value):
    with pytest.raises(pr.RowError, match='row 0, field "x": a part of the array is null'):
        pr.write(tmp_path / "t", [{"x": value}], {"x": {"type": "float64", "shape": [-1]}})


def test_two_columns_with_one_name_are_refused(tmp_path):
    for table in pa.table([[1], [2]], names=["x", "x"]), pd.DataFrame([[1, 2]], columns=["x", "x"]):
        with pytest.raises(pr.RowError, match='field "x": 2 columns have this name'):
            pr.write(tmp_path / "t", table)


def test_a_named_index_is_a_column(tmp_path):
    pr.write(tmp_path / "t", pd.DataFrame({"a": [1, 2], "k": ["u", "v"]}).set_index("k"))
    assert list(pr.open(tmp_path / "t")) == [{"k": "u", "a": 1}, {"k": "v", "a": 2}]
