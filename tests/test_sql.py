"""`sql` reads the scalar fields of a view, and can do nothing else."""

import datetime as dt
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pagerecord as pr

SCHEMA = {
    "label": {"type": "int32"},
    "name": {"type": "string"},
    "score": {"type": "float32", "nullable": True},
    "hash": {"type": "uint64"},
    "kept": {"type": "bool"},
    "day": {"type": "date"},
    "at": {"type": "timestamp"},
    "meta": {"type": "json"},
    "data": {"type": "bytes"},
    "box": {"type": "int16", "shape": [2]},
}
ROWS = [
    {
        "label": at % 3,
        "name": f"n\0{at}",
        "score": [0.5, None, math.nan, 2.0][at % 4],
        "hash": 2**63 - 6 + at,
        "kept": at % 2 == 0,
        "day": dt.date(2024, 2, 18 + at),
        "at": dt.datetime(2024, 2, 29, at, 5, 0, at, dt.timezone.utc),
        "meta": {"tags": list(range(at % 3)), "even": at % 2 == 0},
        "data": bytes(at),
        "box": [at, at],
    }
    for at in range(12)
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sql") / "t.prec"
    pr.write(path, ROWS, SCHEMA, index=["label", "hash"])
    return path


@pytest.fixture
def ds(path):
    return pr.open(path)


def test_fields_come_back_as_they_do_in_a_row(ds):
    expected = {"_row_id": 11, **{name: ROWS[11][name] for name in list(SCHEMA)[:-2]}}
    (found,) = ds.sql("SELECT * FROM rows WHERE _row_id = ?", 11)
    assert list(found.items()) == list(expected.items())
    assert list(map(type, found.values())) == list(map(type, expected.values()))


def test_grouping_joins_and_windows(ds):
    counts = ds.sql("SELECT label, count(*) AS n FROM rows GROUP BY label HAVING n > ?", 3)
    assert counts == [{"label": label, "n": 4} for label in range(3)]
    assert ds.sql("SELECT count(*) AS n FROM rows a JOIN rows b ON a.label = b.label") == [{"n": 48}]
    ranks = ds.sql("SELECT row_number() OVER (PARTITION BY label ORDER BY day) AS n FROM rows ORDER BY day")
    assert [row["n"] for row in ranks] == [at // 3 + 1 for at in range(12)]


def test_nan_is_null(ds):
    assert ds.sql("SELECT count(score) AS n, avg(score) AS mean FROM rows") == [{"n": 6, "mean": 1.25}]


def test_large_uint64_sorts_exactly_and_adds_approximately(ds):
    hashes = [row["hash"] for row in ROWS]
    assert [row["hash"] for row in ds.sql("SELECT hash FROM rows ORDER BY hash DESC")] == hashes[::-1]
    assert ds.sql("SELECT min(hash) AS a, max(hash) AS b FROM rows") == [{"a": hashes[0], "b": hashes[-1]}]
    assert ds[-1:].sql("SELECT hash + 1 AS next FROM rows") == [{"next": float(hashes[-1] + 1)}]


def test_integer_operators_refuse_a_field_with_large_uint64(ds, tmp_path):
    pr.write(tmp_path / "small", ROWS[:6], SCHEMA)
    for condition in ("hash % 2", "1 & rows.hash"):
        with pytest.raises(pr.QueryError, match=r"2\^63 or more"):
            ds.where(condition)
        assert pr.open(tmp_path / "small").where(condition).row_ids.tolist() == [1, 3, 5]


def test_json_is_queried_by_its_parts(ds):
    assert ds.where("json_extract(meta, '$.even')").row_ids.tolist() == [0, 2, 4, 6, 8, 10]
    assert ds.sql("SELECT count(*) AS n FROM rows, json_each(meta, '$.tags')") == [{"n": 12}]
    with pytest.raises(pr.QueryError, match="json_extract"):
        ds.where(meta={"even": True})


def test_columns_are_named_after_the_text_as_it_was_given(ds):
    assert ds[:1].sql("SELECT score = 0.5, day > '2024-01-01' FROM rows WHERE label IN ?", [0]) == [
        {"score = 0.5": 1, "day > '2024-01-01'": 1}
    ]
    with pytest.raises(pr.QueryError, match="rename one with AS"):
        ds.sql("SELECT label, label FROM rows")


def test_a_view_shows_only_its_rows_and_fields(ds):
    view = ds.where(label=1)[::-1].select("day", "data")
    assert view.sql("SELECT * FROM rows") == [{"_row_id": at, "day": ROWS[at]["day"]} for at in (1, 4, 7, 10)]
    assert ds[:0].sql("SELECT count(*) AS n FROM rows") == [{"n": 0}]
    with pytest.raises(pr.QueryError, match="not among those selected"):
        view.sql("SELECT label FROM rows")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT data FROM rows", "only scalar fields"),
        ("SELECT box FROM rows", "only scalar fields"),
        ('SELECT "lable" FROM rows', 'did you mean "label"'),
        ("SELECT * FROM meta", "the only table is rows"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("-- nothing", "empty"),
    ],
)
def test_a_wrong_query_says_what_is_wrong(ds, query, message):
    with pytest.raises(pr.QueryError, match=message):
        ds.sql(query)


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO rows (label) VALUES (1)",
        "UPDATE rows SET label = 0",
        "DELETE FROM rows",
        "WITH one AS (SELECT 1) DELETE FROM rows",
        "DROP TABLE rows",
        "ALTER TABLE rows RENAME TO other",
        "CREATE TABLE other (a)",
        "CREATE TEMP TABLE other (a)",
        "CREATE TEMP VIEW rows AS SELECT 1",
        "CREATE VIRTUAL TABLE temp.other USING rows",
        "ATTACH 'other.db' AS other",
        "ATTACH 't.prec.db' AS other",
        "DETACH main",
        "VACUUM",
        "VACUUM INTO 'other.db'",
        "ANALYZE",
        "BEGIN",
        "SAVEPOINT one",
        "PRAGMA case_sensitive_like = ON",
        "PRAGMA database_list",
        "SELECT * FROM pragma_database_list",
        "SELECT load_extension('./absent')",
        "SELECT fts3_tokenizer('simple')",
        "SELECT 1; PRAGMA case_sensitive_like = ON",
    ],
)
def test_a_query_can_only_read(ds, path, monkeypatch, statement):
    monkeypatch.chdir(path.parent)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(pr.QueryError):
        ds.sql(statement)
    with pytest.raises(pr.QueryError):
        ds.where(f"1); {statement}; SELECT (1")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before
    assert len(ds.where("name LIKE 'N%'")) == len(ROWS)


HOSTILE = [
    'a"b',
    "x'); DROP TABLE rows; --",
    'x" INTEGER); DROP TABLE meta; --',
    "?",
    ":name",
    "/*",
    "a.b",
    "[a]",
    "`",
    " ",
    "a\nb",
    "select",
    "rowid",
    "rows",
    "self",
    "condition",
    "1",
    "%s",
    "größe",
]


@pytest.mark.parametrize("index", [[], HOSTILE], ids=["scanned", "indexed"])
def test_hostile_names_and_text_stay_text(tmp_path, index):
    pr.write(tmp_path / "t", dict.fromkeys(HOSTILE, HOSTILE), index=index)
    ds = pr.open(tmp_path / "t")
    assert ds.verify() == []
    for at, text in enumerate(HOSTILE):
        name, literal = '"' + text.replace('"', '""') + '"', "'" + text.replace("'", "''") + "'"
        assert ds.where(**{text: text}).row_ids.tolist() == [at]
        assert ds.sql(f"SELECT {name} FROM rows WHERE {name} = {literal} AND {name} = ?", text) == [
            {text: text}
        ]
    assert len(ds.where("rowid = ?", "' OR '1' = '1")) == 0


def test_only_ascii_letters_of_a_name_may_differ_in_case(tmp_path):
    pr.write(tmp_path / "t", {"Größe": [1]})
    ds = pr.open(tmp_path / "t")
    assert len(ds.where("größe = 1")) == 1
    with pytest.raises(pr.QueryError, match='did you mean "Größe"'):
        ds.where("grÖße = 1")


def test_a_set_with_more_fields_than_sqlite_has_columns(tmp_path):
    pr.write(tmp_path / "t", {f"f{at}": [at, -at] for at in range(2100)})
    ds = pr.open(tmp_path / "t")
    assert ds.sql("SELECT f7 FROM rows WHERE f2099 < 0") == [{"f7": -7}]
    assert ds.where(f2050=2050).row_ids.tolist() == [0]


def test_threads_query_one_reader(ds):
    def count(label):
        return ds.sql("SELECT count(*) AS n FROM rows WHERE label <= ?", label)[0]["n"]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(count, [0, 1, 2] * 100)) == [4, 8, 12] * 100


ENDLESS = """
import signal, sys, threading, time
import pagerecord as pr

def announce():
    # Only the query can use this much of the processor.
    start = time.process_time()
    while time.process_time() < start + 0.3:
        time.sleep(0.05)
    print("running", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
ds = pr.open(sys.argv[1])
ds.sql("SELECT 1")
try:
    threading.Thread(target=announce, daemon=True).start()
    ds.sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n")
except KeyboardInterrupt:
    print("interrupted", len(ds.where(label=1)))
"""


def test_ctrl_c_stops_an_endless_query_and_the_reader_lives_on(path):
    with subprocess.Popen([sys.executable, "-c", ENDLESS, path], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            os.kill(child.pid, signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "interrupted 4\n"
        finally:
            child.kill()
