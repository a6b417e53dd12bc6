"""SQLite accepts the trees that are written without it, and bounds spare a query other shards."""

import datetime as dt
import math
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import pagerecord as pr


def connect(path):
    return closing(sqlite3.connect(f"{path}.db"))


def assert_index_holds(path, columns):
    """`columns` are in their SQL forms. Returns the number of levels of each tree."""
    with connect(path) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        rows = database.execute(f"SELECT _row_id, {', '.join(columns)} FROM rows NOT INDEXED").fetchall()
        assert rows == [(at, *row) for at, row in enumerate(zip(*columns.values(), strict=True))]
        for name, values in columns.items():
            found = database.execute(f"SELECT _row_id FROM rows INDEXED BY by_{name} ORDER BY {name}")
            # NULL comes before numbers, and numbers before text and blobs.
            keys = [(0, 0) if one is None else (1 + isinstance(one, (str, bytes)), one) for one in values]
            assert [at for (at,) in found] == sorted(range(len(keys)), key=keys.__getitem__)
        roots = database.execute("SELECT rootpage FROM sqlite_master WHERE tbl_name = 'rows'").fetchall()
    return [levels(path, root) for (root,) in roots]


def levels(path, page):
    with open(f"{path}.db", "rb") as file:
        file.seek((page - 1) * 4096)
        header = file.read(12)
    is_leaf = header[0] & 8
    return 1 if is_leaf else 1 + levels(path, int.from_bytes(header[8:], "big"))


def write_keys(path, keys):
    pr.write(path, {"key": keys}, {"key": {"type": "int64"}}, index=["key"])
    return assert_index_holds(path, {"key": keys.tolist()})


@pytest.mark.parametrize(("rows", "height"), [(0, 1), (1, 1), (5000, 2), (130_000, 3)])
def test_trees_of_each_height(tmp_path, rows, height):
    keys = np.random.default_rng(rows).integers(-(2**63), 2**63, rows)
    assert write_keys(tmp_path / "t", keys) == [height, height]


def test_every_size_around_the_first_split(tmp_path):
    heights = [write_keys(tmp_path / f"t{rows}-", 2**62 - np.arange(rows)) for rows in range(252, 274)]
    assert (heights[0], heights[-1]) == ([1, 1], [2, 2])


@pytest.mark.parametrize("rising", [False, True])
def test_every_type_with_nulls(tmp_path, rising):
    edges = [sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (-1, 0)]
    floats = [-math.inf, -1.5, -0.0, 0.0, 2.0**-14, 3.0, math.inf]
    times = [dt.datetime.min, dt.datetime(1969, 12, 31, 1), dt.datetime(2024, 2, 29), dt.datetime.max]
    pools = {
        "bool": [False, True],
        "int8": [-128, 0, 1, 127],
        "int64": sorted([-(2**63), *edges, 2**63 - 1]),
        "uint64": [0, 2**63 - 1, 2**63, 10**19 - 1, 10**19, 2**64 - 1],
        **{f"float{bits}": [math.nan, *floats] for bits in (16, 32, 64)},
        "date": [one.date() for one in times],
        "timestamp": times,
    }
    rng, columns = np.random.default_rng(0), {}
    for kind, pool in pools.items():
        picks = rng.integers(len(pool), size=3000)
        columns[kind] = [
            pool[at] if rng.random() < 0.8 else None for at in (sorted(picks) if rising else picks)
        ]
    schema = {kind: {"type": kind, "nullable": True} for kind in pools}
    pr.write(tmp_path / "t", columns, schema, index=list(pools))

    def in_sql(value):
        if isinstance(value, dt.date):
            return value.isoformat(" ", "microseconds") if isinstance(value, dt.datetime) else str(value)
        if isinstance(value, int) and value >= 2**63:
            return b"%020d" % value
        return value if value == value else None

    assert_index_holds(tmp_path / "t", {kind: list(map(in_sql, values)) for kind, values in columns.items()})


@pytest.mark.parametrize("fields", [62, 63, 64])
def test_the_longest_records_and_the_first_that_are_left_to_sqlite(tmp_path, fields):
    times = [dt.datetime(2000 + at * 7 % 31, 1, 1, microsecond=1) for at in range(200)]
    names = [f"f{at}" for at in range(fields)]
    pr.write(tmp_path / "t", dict.fromkeys(names, times), index=names)
    assert len(assert_index_holds(tmp_path / "t", dict.fromkeys(names, tuple(map(str, times))))) == fields + 1


def test_an_append_writes_the_trees_anew(tmp_path):
    keys = np.random.default_rng(0).integers(50, size=3000)
    write_keys(tmp_path / "t", keys[:1000])
    with pr.FileWriter.open_for_append(tmp_path / "t") as writer:
        writer.write_columns({"key": keys[1000:]})
    assert assert_index_holds(tmp_path / "t", {"key": keys.tolist()}) == [2, 2]


def test_more_keys_than_are_sorted_in_memory(tmp_path):
    keys = np.random.default_rng(0).integers(-200_000, 200_000, 2_200_000)
    pr.write(tmp_path / "t", {"key": keys}, index=["key"])
    assert sorted(os.listdir(tmp_path)) == ["t", "t.db"]
    with connect(tmp_path / "t") as database:
        assert database.execute("PRAGMA quick_check").fetchall() == [("ok",)]
        # A full check looks every row up, and takes far longer than this comparison.
        query = "SELECT group_concat(_row_id) FROM (SELECT _row_id FROM rows INDEXED BY by_key ORDER BY key)"
        found = np.fromstring(database.execute(query).fetchone()[0], np.int64, sep=",")
    assert np.array_equal(found, np.argsort(keys, kind="stable"))
    assert np.array_equal(pr.open(tmp_path / "t").where(key=7).row_ids, np.flatnonzero(keys == 7))


SHARDS, ROWS = 8, 8000
SCHEMA = {
    "id": {"type": "int64"},
    "name": {"type": "string"},
    "path": {"type": "string"},
    "score": {"type": "float64", "nullable": True},
}


def columns(start, stop):
    ids = range(start, stop)
    return {
        "id": [at - 100 for at in ids],
        "name": [f"{at:06}é and more" for at in ids],
        "path": [f"one/long/prefix/{at:06}" for at in ids],
        "score": [None if at < 2000 else math.nan if at < 4000 else at - 6000.0 for at in ids],
    }


def remove_shards_without(stem, row):
    """Shard 0 stays, for the manifest."""
    removed = 0
    for shard in range(1, SHARDS):
        with connect(f"{stem}{shard}") as database:
            is_needed = database.execute("SELECT 1 FROM rows WHERE _row_id = ?", [row]).fetchall()
        if not is_needed:
            os.remove(f"{stem}{shard}")
            os.remove(f"{stem}{shard}.db")
            removed += 1
    return removed


@pytest.mark.parametrize("name", ["id", "name", "score"])
def test_a_query_on_a_rising_field_needs_no_other_shard(tmp_path, name):
    pr.write(tmp_path / "t", columns(0, ROWS), SCHEMA, index=list(SCHEMA), shard_num=SHARDS)
    assert remove_shards_without(tmp_path / "t", 6000) >= SHARDS - 2
    ds, (value,) = pr.open(tmp_path / "t"), columns(6000, 6001)[name]
    assert [row["id"] for row in ds.where(**{name: value})] == [5900]
    assert ds.where(f"{name} BETWEEN ? AND ?", value, value).row_ids.tolist() == [6000]
    assert ds.where(f"{name} IN (?, ?)", value, value).row_ids.tolist() == [6000]
    with pytest.raises(pr.PageRecordError):
        ds.column("id")


@pytest.mark.parametrize("index_files", [True, False])
@pytest.mark.parametrize("indexed_from", [0, 3000, ROWS])
def test_bounds_change_no_answer(tmp_path, indexed_from, index_files):
    pr.write(tmp_path / "t", columns(0, indexed_from), SCHEMA, shard_num=SHARDS)
    with pr.FileWriter.open_for_append(tmp_path / "t") as writer:
        writer.add_index(list(SCHEMA))
        writer.write_columns(columns(indexed_from, ROWS))
    for file in [] if index_files else list(tmp_path.glob("*.db")):
        file.unlink()
    ds, known = pr.open(tmp_path / "t"), columns(0, ROWS)
    for name in ("id", "name", "path"):
        for row in [*range(0, ROWS, 333), ROWS - 1]:
            value, after = known[name][row], min(row + 400, ROWS - 1)
            assert ds.where(**{name: value}).row_ids.tolist() == [row]
            assert ds.where(**{name: [known[name][0], value]}).row_ids.tolist() == sorted({0, row})
            found = ds.where(f"{name} > ? AND {name} <= ?", value, known[name][after])
            assert found.row_ids.tolist() == list(range(row + 1, after + 1))
    assert ds.where("name >= '0050' AND name < '0051'").row_ids.tolist() == list(range(5000, 5100))
    assert len(ds.where("path > 'one/long'")) == len(ds.where("path < 'one/longer'")) == ROWS
    assert ds.where("score IS NULL").row_ids.tolist() == list(range(4000))
    assert ds.where(score=math.nan).row_ids.tolist() == list(range(2000, 4000))
    assert ds.where("score <= -0.0").row_ids.tolist() == list(range(4000, 6001))
