"""Writing MindSpore's format: each call is a savepoint, and each commit one step."""

import concurrent.futures
import os
import random
import sqlite3
import subprocess
import time

import pytest

import pagerecord as pr
from mindrecord_sets import PAGE, SCHEMA, create, header_of, ids, make_rows, new_writer, set_header
from pagerecord.cli import main
from pagerecord.store.mindrecord_writer import MindRecordWriter
from sample_sets import append, contents, exact, files, python_command

ROWS = make_rows(0, 30)
THREE = ["t0", "t0.db", "t1", "t1.db", "t2", "t2.db"]


@pytest.fixture
def path(tmp_path):
    return create(tmp_path / "t", ROWS, 3)


def test_the_same_calls_give_the_same_bytes(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        append(create(tmp_path / folder / "t", ROWS[:20], 3), ROWS[20:])
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    "calls", [[[row] for row in ROWS], [(row for row in ROWS)]], ids=["singly", "unsized"]
)
def test_shards_stay_even(tmp_path, calls):
    with new_writer(tmp_path / "t", 3) as writer:
        for call in calls:
            writer.write_raw_data(call)
    assert pr.open(tmp_path / "t")._opened.file_rows() == [10, 10, 10]


def test_appends_fill_the_last_pages(path):
    for row in make_rows(30, 60):
        append(path, [row])
    assert [len(header_of(path.parent / name)["page"]) for name in THREE[::2]] == [2, 2, 2]
    assert sorted(ids(pr.open(path))) == list(range(60))


def test_a_row_above_the_page_size_rejects_its_call_alone(tmp_path):
    with new_writer(tmp_path / "t") as writer:
        writer.write_raw_data(ROWS[:2])
        with pytest.raises(pr.RowError, match=r"row 100: its blob fields take .* set_page_size"):
            writer.write_raw_data([*make_rows(100, 200, 3000), {**ROWS[0], "data": bytes(PAGE)}])
        writer.write_raw_data(ROWS[2:])
    assert exact(list(pr.open(tmp_path / "t"))) == exact(ROWS)
    assert (tmp_path / "t").stat().st_size < 3 * PAGE
    assert len(pr.open(tmp_path / "t").verify()) == 1


def test_a_full_header_rejects_the_call_and_keeps_earlier_rows(tmp_path):
    rows = make_rows(0, 200, 20_000)
    with new_writer(tmp_path / "t") as writer, pytest.raises(pr.RowError, match="no room"):
        all(writer.write_raw_data([row]) is None for row in rows)
    found = list(pr.open(tmp_path / "t"))
    assert len(found) > 80
    assert exact(found) == exact(rows[: len(found)])


def test_sizes_are_fixed_once_there_are_rows(path):
    with MindRecordWriter.open_for_append(path) as writer:
        for change in (writer.set_page_size, writer.set_header_size):
            with pytest.raises(ValueError, match="cannot change"):
                change(1 << 20)
        writer.add_index(["name"])
    assert pr.open(path).index_fields == ["label", "name"]
    assert len(pr.open(path).verify()) == 1


def test_nan_takes_a_field_out_of_every_shards_index(tmp_path):
    path = create(tmp_path / "t", ROWS, 3, index=["score", "label"])
    with pytest.warns(RuntimeWarning, match='"score" is not indexed any more'):
        append(path, [ROWS[0], {**ROWS[0], "score": float("nan")}])
    with pytest.warns(RuntimeWarning, match='"score"'), pr.FileWriter.open_for_append(path) as writer:
        writer.add_index(["score"])
    assert pr.open(path).index_fields == ["label"]
    assert len(pr.open(path).verify()) == 1
    assert files(tmp_path) == THREE


def test_an_abort_leaves_the_set_as_it_was(path):
    before, sizes = (
        pr.open(path)._opened.addresses,
        [file.stat().st_size for file in sorted(path.parent.iterdir())],
    )
    for writer in (lambda: pr.FileWriter.open_for_append(path), lambda: new_writer(path, 2, overwrite=True)):
        opened = writer()
        opened.write_raw_data(make_rows(0, 900, 3000)[:500])
        opened.abort()
        assert pr.open(path)._opened.addresses == before
        assert [file.stat().st_size for file in sorted(path.parent.iterdir())] == sizes


def test_one_writer_at_a_time_in_either_format(path):
    with pr.FileWriter.open_for_append(path):
        for second in (MindRecordWriter, pr.FileWriter):
            with pytest.raises(pr.LockedError):
                second(path, 3, overwrite=True)
        with pytest.raises(pr.LockedError):
            pr.FileWriter.open_for_append(path.parent / "t1")


@pytest.mark.parametrize("shards", [1, 2, 12])
@pytest.mark.parametrize("formats", ["mm", "mo", "om"])
def test_an_overwrite_leaves_only_the_new_set(tmp_path, formats, shards):
    def write(kind, rows, count, overwrite):
        if kind == "m":
            create(tmp_path / "t", rows, count, overwrite=overwrite)
        else:
            pr.write(tmp_path / "t", rows, SCHEMA, shard_num=count, overwrite=overwrite)

    write(formats[0], ROWS, 3, False)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(formats[1], ROWS[:5], 2, False)
    write(formats[1], ROWS[:5], shards, True)
    assert ids(pr.open(tmp_path / "t")) == list(range(5))
    assert len(files(tmp_path)) == 2 * shards
    assert not [line for line in pr.open(tmp_path / "t").verify() if "no checksums" not in line]


@pytest.mark.parametrize("writer", [MindRecordWriter, pr.FileWriter])
def test_a_shard_of_another_set_is_never_replaced(path, writer):
    before = contents(path.parent)
    with pytest.raises(FileExistsError, match="t1 is a shard of another set"):
        writer(path.parent / "t1", overwrite=True)
    assert contents(path.parent) == before


def test_a_rollback_file_that_sqlite_left_is_not_applied_to_the_new_index(path):
    (path.parent / "t0.db-journal").write_bytes(b"x" * 600)
    append(path, make_rows(30, 33))
    assert files(path.parent) == THREE
    database = sqlite3.connect(path.parent / "t0.db")
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert database.execute("SELECT count(*) FROM INDEXES").fetchall() == [(11,)]
    database.close()


@pytest.mark.parametrize("overwrite", [False, True])
def test_readers_see_whole_commits_while_a_writer_works(path, overwrite):
    def work():
        for step in range(1, 25):
            if overwrite:
                create(path, make_rows(step, 30 + step), 3, overwrite=True)
            else:
                append(path, make_rows(24 + 6 * step, 30 + 6 * step))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(work)
        while not writing.done():
            found = sorted(pr.open(path).column("id").tolist())
            assert found == list(range(found[0], found[0] + len(found)))
            assert len(found) % 6 == 0
        writing.result()


APPENDER = """
import sys, pagerecord as pr
from mindrecord_sets import make_rows, ids
done = len(pr.open(sys.argv[1]))
writer = pr.FileWriter.open_for_append(sys.argv[1])
while True:
    writer.write_raw_data(make_rows(done, done + 6))
    writer.commit(keep_open=True)
    done += 6
    print(done, flush=True)
"""


def kill_appender(path, delay):
    """Returns how many rows the set had when the last commit returned."""
    environment = os.environ | {"PYTHONPATH": os.path.dirname(__file__)}
    with subprocess.Popen(python_command(APPENDER, path), stdout=subprocess.PIPE, env=environment) as process:
        first = process.stdout.readline()
        time.sleep(delay)
        process.kill()
        return int((first + process.stdout.read()).split()[-1])


def test_a_killed_append_loses_no_committed_row(path):
    delays = random.Random(0)
    for _ in range(10):
        committed = kill_appender(path, delays.random() / 50)
        found = sorted(pr.open(path), key=lambda row: row["id"])
        assert len(found) in (committed, committed + 6)
        assert exact(found) == exact(make_rows(0, len(found)))
    assert main(["reindex", str(path)]) == 0
    assert files(path.parent) == THREE


def leave_a_journal(path):
    """Has a commit fail just after its commit point, where it replaces a .db."""
    index = path.parent / "t0.db"
    kept = index.read_bytes()
    writer = pr.FileWriter.open_for_append(path)
    writer.write_raw_data(make_rows(30, 36))
    index.unlink()
    index.mkdir()
    with pytest.raises(OSError, match=r"t0\.db"):
        writer.commit()
    index.rmdir()
    index.write_bytes(kept)
    assert "t.mr-pending" in files(path.parent)
    assert len(pr.open(path)) == 36


@pytest.mark.full
def test_mindspore_reads_the_set_after_every_kill_and_a_reindex(path, peer):
    theirs, delays = peer("mindspore.mindrecord"), random.Random(1)
    for attempt in range(4):
        kill_appender(path, delays.random() / 50) if attempt else leave_a_journal(path)
        assert main(["reindex", str(path)]) == 0
        assert [row["id"] for row in theirs.FileReader(f"{path}0").get_next()] == ids(pr.open(path))


@pytest.mark.full
def test_what_mindspore_appends_after_our_crash_is_not_undone(path, peer):
    leave_a_journal(path)
    writer = peer("mindspore.mindrecord").FileWriter.open_for_append(f"{path}0")
    writer.write_raw_data(make_rows(100, 103))
    writer.commit()
    assert sorted(ids(pr.open(path))) == [*range(30), 100, 101, 102]
    append(path, make_rows(200, 201))
    assert sorted(ids(pr.open(path))) == [*range(30), 100, 101, 102, 200]
    assert files(path.parent) == THREE


@pytest.mark.full
def test_a_commit_does_not_undo_what_mindspore_has_appended_meanwhile(path, peer):
    ours = pr.FileWriter.open_for_append(path)
    ours.write_raw_data(make_rows(200, 203))
    writer = peer("mindspore.mindrecord").FileWriter.open_for_append(f"{path}0")
    writer.write_raw_data(make_rows(100, 103))
    writer.commit()
    with pytest.raises(pr.StaleError, match="another program"):
        ours.commit()
    assert exact(sorted(pr.open(path), key=lambda row: row["id"])) == exact(ROWS + make_rows(100, 103))


def test_reindex_makes_the_shards_agree_on_their_index_fields(tmp_path):
    """As MindSpore leaves them if it is killed while an append gives a set its first index."""
    create(tmp_path / "mixed", make_rows(0, 6), 2)
    second = tmp_path / "mixed1"
    set_header(second, {**header_of(second), "index_fields": None})
    assert main(["reindex", str(second)]) == 0
    assert header_of(second)["index_fields"] == [{"index_field": "label", "schema_id": 0}]
    assert ids(pr.open(second)) == list(range(6))
