"""A value is taken if nothing is lost, and is otherwise refused with its row and field."""

import collections
import datetime as dt
import decimal
import types

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import create, exact, ids, make_rows, new_writer

UTC = dt.timezone.utc
GRID = np.arange(6, dtype=np.int32).reshape(2, 3)

# Type, shape, the value given, and the value read.
TAKEN = [
    ("int32", [], np.int64(7), 7),
    ("int32", [], np.array(7, np.uint8), 7),
    ("int32", [], 7.0, 7),
    ("int32", [], True, 1),
    ("int64", [], decimal.Decimal(2**60 + 1), 2**60 + 1),
    ("uint64", [], np.uint64(2**64 - 1), 2**64 - 1),
    ("bool", [], np.True_, True),
    ("bool", [], 0, False),
    ("float64", [], 3, 3.0),
    ("float64", [], 2**70, 2.0**70),
    ("float64", [], np.float32(0.1), float(np.float32(0.1))),
    ("float32", [], 0.1, float(np.float32(0.1))),
    ("float16", [], 0.1, float(np.float16(0.1))),
    ("float16", [], -np.inf, -np.inf),
    ("int32", [2, 3], GRID.tolist(), GRID),
    ("int32", [2, 3], np.asfortranarray(GRID), GRID),
    ("int32", [2, 3], GRID.astype(">i4"), GRID),
    ("int32", [-1, 3], GRID.astype(float), GRID),
    ("int32", [-1, -1], GRID[::-1, ::2], np.array([[3, 5], [0, 2]], np.int32)),
    ("int64", [-1], [2**60 + 1, 1.0], np.array([2**60 + 1, 1], np.int64)),
    ("uint64", [2], (1, 2**64 - 1), np.array([1, 2**64 - 1], np.uint64)),
    ("float32", [-1], [1e30, 3], np.array([1e30, 3], np.float32)),
    ("float32", [-1, 4], [], np.zeros((0, 4), np.float32)),
    ("float32", [-1, -1, 4], [[], []], np.zeros((2, 0, 4), np.float32)),
    ("string", [], np.str_("é"), "é"),
    ("string", [], np.array("é"), "é"),
    ("bytes", [], bytearray(b"ab"), b"ab"),
    ("bytes", [], memoryview(b"abcd")[::2], b"ac"),
    ("bytes", [], np.array([97, 0], np.uint8), b"a\0"),
    ("json", [], {"a": (np.int8(1), np.array([0.5]))}, {"a": [1, [0.5]]}),
    ("json", [], None, None),
    ("date", [], np.datetime64("1969-12-31"), dt.date(1969, 12, 31)),
    ("date", [], dt.datetime(2020, 1, 2), dt.date(2020, 1, 2)),
    ("timestamp", [], dt.datetime(2020, 1, 2, 3), dt.datetime(2020, 1, 2, 3, tzinfo=UTC)),
    (
        "timestamp",
        [],
        dt.datetime.fromisoformat("2020-01-02T03:00+02:00"),
        dt.datetime(2020, 1, 2, 1, tzinfo=UTC),
    ),
    ("timestamp", [], np.datetime64(1000, "ns"), dt.datetime(1970, 1, 1, 0, 0, 0, 1, UTC)),
]

# Type, shape, the value given, and what the message says.
REFUSED = [
    ("int32", [], 3_000_000_000, "3000000000 does not fit int32; declare the field as int64"),
    ("int8", [], np.int64(-129), "-129 does not fit int8"),
    ("uint8", [], -1, "-1 does not fit uint8"),
    ("int64", [], 2**63, "does not fit int64; declare the field as uint64"),
    ("int64", [], 2.0**63, "does not fit int64"),
    ("uint64", [], 2**64, "does not fit uint64"),
    ("int32", [], 1.5, "1.5 does not fit int32"),
    ("int32", [], np.nan, "nan does not fit int32"),
    ("int32", [], "7", "expected int32, found str '7'"),
    ("int32", [], None, 'expected int32, found None; declare the field with "nullable"'),
    ("int32", [], [1], r"expected int32, found shape \(1,\)"),
    ("int64", [], np.timedelta64(1, "s"), "expected int64, found timedelta64"),
    ("bool", [], 2, "2 does not fit bool"),
    ("float32", [], 1e39, "does not fit float32; declare the field as float64"),
    ("float16", [], 1e5, "does not fit float16"),
    ("float32", [], 2**24 + 1, "16777217 does not fit float32 exactly"),
    ("float64", [], 2**53 + 1, "does not fit float64 exactly"),
    ("float64", [], 1j, "expected float64, found complex"),
    ("float32", [-1], [0.5, 2**24 + 1], "16777217 does not fit float32 exactly"),
    ("float64", [-1], [0.5, 2**53 + 1], "does not fit float64 exactly"),
    ("int32", [2, 3], GRID.T, r"expected shape \[2, 3\], found shape \(3, 2\)"),
    ("int32", [-1], GRID, r"expected shape \[-1\], found shape \(2, 3\)"),
    ("int32", [-1], 1, "found a single number"),
    ("int32", [2, 3], [], r"expected shape \[2, 3\]"),
    ("int32", [-1, -1], [[1], [1, 2]], "differ in length"),
    ("int32", [-1], [1, None], "found None"),
    ("uint8", [-1], np.array([1, 256]), "256 does not fit uint8"),
    ("uint8", [-1], b"ab", r"expected uint8\[-1\], found bytes"),
    ("int32", [2], np.ma.MaskedArray([1, 2], [True, False]), "partly masked"),
    ("int32", [1, 2], [np.ma.MaskedArray([1, 2], [True, False])], "a part of the array is null"),
    ("float32", [2], [1.0, np.ma.masked], "a part of the array is null"),
    ("string", [], b"a", "expected string, found bytes b'a'; decode it"),
    ("string", [], 1, "expected string, found int 1"),
    ("string", [], "a\ud800", "lone surrogate"),
    ("bytes", [], "a", "expected bytes, found str 'a'; encode it"),
    ("bytes", [], 3, "expected bytes, found int 3"),
    ("bytes", [], GRID, r"expected bytes, found an array of int32 with shape \(2, 3\)"),
    ("json", [], {1: 2}, "found the key 1"),
    ("json", [], [np.nan], "JSON cannot hold"),
    ("json", [], {"a": b""}, "JSON cannot hold"),
    ("date", [], dt.datetime(2020, 1, 2, 3), "declare the field as timestamp"),
    ("date", [], "2020-01-02", "expected date, found str"),
    ("date", [], np.datetime64("10000-01-01"), "outside the years"),
    ("timestamp", [], 5, "expected timestamp, found int 5"),
    ("timestamp", [], np.datetime64(1, "ns"), "finer than a microsecond"),
    ("timestamp", [], np.datetime64("NaT", "us"), "pass None for a null"),
]


def cases(table):
    return [pytest.param(*case, id=f"{case[0]}-{number}") for number, case in enumerate(table)]


@pytest.mark.parametrize(("kind", "shape", "given", "read"), cases(TAKEN))
def test_a_value_that_loses_nothing_is_taken(tmp_path, kind, shape, given, read):
    with new_writer(tmp_path / "t", schema={"x": {"type": kind, "shape": shape}}) as writer:
        writer.write_raw_data([{"x": given}])
        writer.write_columns({"x": [given]})
    assert exact(list(pr.open(tmp_path / "t"))) == exact([{"x": read}] * 2)


@pytest.mark.parametrize(("kind", "shape", "given", "message"), cases(REFUSED))
def test_a_value_that_would_change_is_refused(tmp_path, kind, shape, given, message):
    with new_writer(tmp_path / "t", schema={"x": {"type": kind, "shape": shape}}) as writer:
        with pytest.raises(pr.RowError, match=f'^row 0, field "x": .*{message}'):
            writer.write_raw_data([{"x": given}])
        with pytest.raises(pr.RowError, match=f'^row 0, field "x": .*{message}'):
            writer.write_columns({"x": [given]})
    assert len(pr.open(tmp_path / "t")) == 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"id": 1, "name": ""}, 'row 2, field "data": expected bytes, but the field is missing'),
        ({"id": 1, "nmae": "", "data": b""}, 'row 2, field "nmae": not in the schema; did you mean "name"'),
        ({"id": 1, "name": "", "data": b"", "z": 0}, 'row 2, field "z": not in the schema'),
        (collections.defaultdict(int, name="", data=b""), 'row 2, field "id"'),
        ((1, "", b""), "row 2: expected a dict of fields, found tuple"),
    ],
)
def test_a_row_must_have_exactly_the_fields(tmp_path, row, message):
    with new_writer(tmp_path / "t") as writer:
        writer.write_raw_data(make_rows(0, 1))
        with pytest.raises(pr.RowError, match=message):
            writer.write_raw_data([*make_rows(10, 12), row])
        writer.write_raw_data(make_rows(1, 2))
    assert ids(tmp_path / "t") == [0, 1]


def test_any_mapping_in_any_order_is_a_row(tmp_path):
    rows = make_rows(0, 2)
    create(tmp_path / "t", [types.MappingProxyType(rows[0]), dict(reversed(rows[1].items()))])
    assert list(pr.open(tmp_path / "t")) == rows


def test_a_buffer_may_be_reused_for_the_next_row(tmp_path):
    def rows():
        row = {"x": np.zeros(2, np.int64)}
        for number in range(3):
            row["x"][:] = number
            yield row

    pr.write(tmp_path / "given", rows(), {"x": {"type": "int64", "shape": [2]}})
    pr.write(tmp_path / "inferred", rows())
    for name in ("given", "inferred"):
        assert pr.open(tmp_path / name).column("x").tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1, 2], "b": [1]}, 'field "b": 1 rows, but "a" has 2'),
        ({"a": [1]}, 'field "b": expected int8, but the field is missing'),
        ({"a": [1], "b": [1], "c": [1]}, 'field "c": not in the schema'),
        ({"a": [1], "b": 1}, 'field "b": expected a list or array'),
        ({"a": [1], "b": frozenset([1])}, 'field "b": expected a list or array'),
        ({"a": [1], "b": np.zeros((1, 2))}, r'row 0, field "b": expected int8, found shape \(2,\)'),
        (
            {"a": [1, 2], "b": np.ma.MaskedArray([1, 2], [0, 1])},
            'row 1, field "b": expected int8, found None',
        ),
        (
            {"a": np.zeros(70_001), "b": np.arange(70_001) // 70_000 * 300},
            'row 70000, field "b": 300 does not',
        ),
    ],
)
def test_bad_columns_are_refused_whole(tmp_path, columns, message):
    with new_writer(tmp_path / "t", schema={"a": {"type": "int8"}, "b": {"type": "int8"}}) as writer:
        with pytest.raises(pr.RowError, match=message):
            writer.write_columns(columns)
        writer.write_columns({"a": range(1), "b": np.array([2.0])})
    assert list(pr.open(tmp_path / "t")) == [{"a": 0, "b": 2}]


def test_rows_and_columns_are_not_mistaken_for_each_other(tmp_path):
    with new_writer(tmp_path / "t") as writer:
        with pytest.raises(TypeError, match="put a single row in a list"):
            writer.write_raw_data(make_rows(0, 1)[0])
        with pytest.raises(TypeError, match="columns are a dict"):
            writer.write_columns(make_rows(0, 1))
