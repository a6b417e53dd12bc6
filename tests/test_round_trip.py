"""Whatever the schema, and however it is written and read, the same values come back."""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pagerecord as pr
from sample_sets import SMALLEST_PAGE, batch_rows, column_values, create, exact, new_writer

NUMERIC = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
NUMERIC += ["float16", "float32", "float64"]
TEXT = st.text(max_size=8) | st.text(min_size=1, max_size=3).map(lambda text: text * 700)
OTHER = {
    "string": TEXT,
    "bytes": st.binary(max_size=8) | st.binary(min_size=1, max_size=3).map(lambda data: data * 3000),
    "json": st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
        max_leaves=4,
    ),
    "date": st.dates(),
    "timestamp": st.datetimes(timezones=st.just(dt.timezone.utc)).map(lambda time: time.replace(fold=0)),
}
NAMES = st.sampled_from(
    ["select", "rowid", 'a"b', "it's", "a b", "?", "0", "名前", "a\nb", "[x]", "--"]
) | st.text(min_size=1, max_size=4).filter(lambda name: "\0" not in name)


@st.composite
def specs(draw, kinds=(*NUMERIC, *OTHER, *OTHER)):
    spec = {"type": draw(st.sampled_from(kinds))}
    if spec["type"] in NUMERIC and draw(st.booleans()):
        spec["shape"] = draw(st.lists(st.sampled_from([-1, 1, 2, 3]), min_size=1, max_size=3))
    return {**spec, "nullable": True} if draw(st.booleans()) else spec


def values_of(spec):
    kind = spec["type"]
    if kind in OTHER:
        values = OTHER[kind]
    elif "shape" in spec:
        sizes = (st.integers(0, 3) if size == -1 else st.just(size) for size in spec["shape"])
        values = arrays.arrays(kind, st.tuples(*sizes))
    else:
        values = arrays.from_dtype(np.dtype(kind)).map(lambda number: number.item())
    return st.none() | values if spec.get("nullable") else values


@st.composite
def tables(draw):
    """A schema and rows. A few drawn rows are repeated unevenly, which fills many pages cheaply."""
    names = draw(st.lists(NAMES, min_size=1, max_size=5, unique_by=str.lower))
    schema = {name: draw(specs()) for name in names}
    row = st.tuples(*map(values_of, schema.values())).map(
        lambda values: dict(zip(names, values, strict=True))
    )
    distinct = draw(st.lists(row, min_size=1, max_size=6))
    count = draw(st.sampled_from([300, 1100, 7, 1, 0]))
    return schema, [distinct[at] for at in np.random.default_rng(count).integers(len(distinct), size=count)]


def assert_holds(reader, schema, rows):
    expected = exact(rows)
    assert reader.schema == schema
    assert len(reader) == len(rows)
    assert exact(list(reader)) == expected
    assert exact([row for batch in reader.batch(97) for row in batch_rows(schema, batch)]) == expected
    order = np.random.default_rng(0).permutation(len(rows))[:50]
    assert exact([reader[at] for at in order]) == [expected[at] for at in order]
    assert exact(batch_rows(schema, reader.take(order))) == [expected[at] for at in order]
    for name, spec in schema.items():
        assert exact(column_values(spec, reader.column(name))) == [row[name] for row in expected]
    assert reader.verify() == []


def assert_statistics(reader, schema, rows):
    statistics = reader.statistics
    assert list(statistics) == list(schema)
    for name, spec in schema.items():
        values = [row[name] for row in rows if row[name] is not None or not spec.get("nullable")]
        found = statistics[name]
        assert (found["count"], found["nulls"]) == (len(values), len(rows) - len(values))
        if "shape" in spec or spec["type"] == "bytes":
            assert found["bytes"] == sum(one.nbytes if "shape" in spec else len(one) for one in values)
        ordered = (
            [] if "shape" in spec or spec["type"] in ("bytes", "json") else [v for v in values if v == v]
        )
        assert (found["min"], found["max"]) == (min(ordered, default=None), max(ordered, default=None))


@given(
    table=tables(),
    shards=st.sampled_from([1, 2, 3, 11]),
    page_size=st.sampled_from([SMALLEST_PAGE, 4 * SMALLEST_PAGE + 1]),
    indexed=st.booleans(),
)
@pytest.mark.parametrize("by", ["rows", "columns"])
def test_generated_tables_come_back(by, table, shards, page_size, indexed):
    schema, rows = table
    with tempfile.TemporaryDirectory() as folder:
        with new_writer(Path(folder, "t"), shards, schema) as writer:
            writer.set_page_size(page_size)
            if indexed:
                writer.add_index(
                    n for n, spec in schema.items() if "shape" not in spec and spec["type"] != "bytes"
                )
            for part in rows[: len(rows) // 3], rows[len(rows) // 3 :]:
                if by == "rows":
                    writer.write_raw_data(iter(part))
                else:
                    writer.write_columns({name: [row[name] for row in part] for name in reversed(schema)})
        with pr.open(folder) as reader:
            assert_holds(reader, schema, rows)
            assert_statistics(reader, schema, rows)
            assert_statistics(reader[1::2], schema, rows[1::2])


@given(table=tables())
def test_a_batch_can_be_written_as_columns(table):
    schema, rows = table
    with tempfile.TemporaryDirectory() as folder:
        batch = pr.open(create(Path(folder, "a"), rows, 1, schema)).take(range(len(rows)))
        pr.write(Path(folder, "b"), batch, schema)
        assert exact(list(pr.open(Path(folder, "b")))) == exact(rows)


@pytest.mark.parametrize("kind", NUMERIC)
def test_every_numeric_type_keeps_its_extremes(tmp_path, kind):
    if kind.startswith("float"):
        limits = np.finfo(kind)
        numbers = [
            float(limits.min),
            float(limits.max),
            float(limits.smallest_subnormal),
            -0.0,
            np.inf,
            np.nan,
        ]
    else:
        numbers = [False, True] if kind == "bool" else [np.iinfo(kind).min, np.iinfo(kind).max, 0]
    schema = {"one": {"type": kind, "nullable": True}, "many": {"type": kind, "shape": [-1]}}
    rows = [{"one": number, "many": np.array(numbers, kind)} for number in [*numbers, None]]
    reader = pr.open(create(tmp_path / "t", rows, 1, schema))
    assert_holds(reader, schema, rows)
    assert_statistics(reader, schema, rows)


def test_empty_values_are_not_nulls(tmp_path):
    schema = {
        "data": {"type": "bytes", "nullable": True},
        "text": {"type": "string", "nullable": True},
        "boxes": {"type": "float32", "shape": [-1, 4], "nullable": True},
    }
    rows = [
        {"data": b"", "text": "", "boxes": np.zeros((0, 4), "float32")},
        dict.fromkeys(schema),
        {"data": b"\0", "text": "\0a\0", "boxes": np.full((1, 4), np.nan, "float32")},
    ]
    assert_holds(pr.open(create(tmp_path / "t", rows, 2, schema)), schema, rows)


def test_a_value_of_100_mb_comes_back_between_small_ones(tmp_path):
    large = np.arange(12_500_000, dtype=np.int64).tobytes()
    values = [b"before", large, b"after"]
    pr.write(tmp_path / "t", {"data": values}, shard_num=2)
    reader = pr.open(tmp_path / "t")
    assert [row["data"] == value for row, value in zip(reader, values, strict=True)] == [True] * 3
    assert np.array_equal(reader.take([1])["data"][0], np.frombuffer(large, np.uint8))


def test_columns_longer_than_any_buffer_keep_their_order(tmp_path):
    numbers = np.arange(200_000)
    pr.write(tmp_path / "t", {"n": np.ma.masked_where(numbers % 7 == 0, numbers)}, shard_num=3)
    assert pr.open(tmp_path / "t").column("n").tolist() == [n if n % 7 else None for n in range(200_000)]
