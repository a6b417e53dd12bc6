"""Opening, committing, aborting and dropping a writer, and what each leaves in the folder."""

import errno
import gc
import os
import pickle
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import SCHEMA, append, contents, create, files, ids, make_rows, new_writer, run_python


@pytest.mark.parametrize(("shards", "width"), [(1, 0), (2, 1), (10, 1), (11, 2), (101, 3)])
def test_a_commit_leaves_a_data_file_and_an_index_for_each_shard(tmp_path, shards, width):
    create(tmp_path / "t.prec", make_rows(0, 3), shards)
    names = [f"t.prec{shard:0{width}}" if width else "t.prec" for shard in range(shards)]
    assert files(tmp_path) == sorted(name + end for name in names for end in ("", ".db"))
    assert ids(tmp_path / names[-1]) == [0, 1, 2]


def test_a_thousand_shards_work_with_128_descriptors(tmp_path):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        rows = [{"id": i, "data": bytes([i % 256]) * 9000} for i in range(1100)]
        pr.write(sys.argv[1], rows[:1050], index=["id"], shard_num=1000)
        with pr.FileWriter.open_for_append(sys.argv[1] + "999") as writer:
            writer.write_raw_data(rows[1050:])
        reader = pr.open(sys.argv[1])
        assert sorted(reader.shuffle(), key=lambda row: row["id"]) == list(reader) == rows
        print(reader.verify(), len(reader.where("id >= 100")))
    """
    assert run_python(code, tmp_path / "t") == "[] 1000"
    assert len(files(tmp_path)) == 2000


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"shard_num": 0}, ValueError),
        ({"shard_num": 1001}, ValueError),
        ({"shard_num": 2.0}, TypeError),
        ({"overwrite": "no"}, TypeError),
        ({"file_name": ""}, ValueError),
        ({"file_name": None}, TypeError),
        ({"file_name": "folder/"}, ValueError),
        ({"file_name": ".", "shard_num": 2}, ValueError),
        ({"file_name": "folder/..", "shard_num": 2}, ValueError),
        ({"file_name": "folder", "overwrite": True}, FileExistsError),
        ({"file_name": "absent/t"}, FileNotFoundError),
    ],
    ids=str,
)
def test_bad_arguments_are_refused_before_anything_is_made(tmp_path, monkeypatch, options, error):
    (tmp_path / "here" / "folder").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(error) as caught:
        pr.FileWriter(**{"file_name": "t", **options})
    assert isinstance(caught.value, pr.PageRecordError)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["folder", "here"]


def test_a_relative_name_keeps_its_meaning_when_the_working_folder_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with new_writer("données 1.prec", 2) as writer:
        monkeypatch.chdir(tmp_path.parent)
        writer.write_raw_data(make_rows(0, 300))
    monkeypatch.chdir(tmp_path)
    reader = pr.open("données 1.prec")
    monkeypatch.chdir(tmp_path.parent)
    assert list(reader) == make_rows(0, 300)


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_files_follow_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        append(create(tmp_path / "t", make_rows(0, 3), 2), make_rows(3, 6))
    finally:
        os.umask(before)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} == {0o666 & ~umask}


@pytest.mark.parametrize("appends", [1, 30])
def test_shards_stay_balanced(tmp_path, appends):
    pr.write(tmp_path / "t", [], SCHEMA, shard_num=4)
    for _ in range(appends):
        append(tmp_path / "t", make_rows(0, 3000 // appends, size=1000))
    sizes = [(tmp_path / f"t{shard}").stat().st_size for shard in range(4)]
    assert max(sizes) < 1.4 * min(sizes)


def test_an_append_moves_no_row_and_rewrites_only_the_records(tmp_path):
    before = contents(create(tmp_path / "t", make_rows(0, 500), 3).parent)
    append(tmp_path / "t2", make_rows(500, 900))
    after = contents(tmp_path)
    assert after.keys() == before.keys()
    for name in ("t0", "t1", "t2"):
        assert after[name][:4096] == before[name][:4096]
        assert after[name][3 * 4096 :].startswith(before[name][3 * 4096 :])
    assert ids(tmp_path / "t") == list(range(900))


def test_appending_needs_a_set(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such data set"):
        pr.FileWriter.open_for_append(tmp_path / "t")
    assert files(tmp_path) == []


STARTS = {
    "create": lambda path: new_writer(path.with_name("other"), 2),
    "overwrite": lambda path: new_writer(path, 3, overwrite=True),
    "append": pr.FileWriter.open_for_append,
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_dropped_writer_warns_and_changes_nothing(tmp_path, start):
    before = contents(create(tmp_path / "t", make_rows(0, 5), 2).parent)
    writers = [start(tmp_path / "t")]
    writers[0].write_raw_data(make_rows(5, 500))
    with pytest.warns(RuntimeWarning, match="dropped without commit"):
        writers.clear()
    assert contents(tmp_path) == before


def test_a_writer_that_is_open_at_exit_warns_and_changes_nothing(tmp_path):
    code = """
        sys.stderr = sys.stdout
        writer = pr.FileWriter(sys.argv[1])
        writer.add_schema({"x": {"type": "int8"}})
        writer.write_raw_data([{"x": 1}])
    """
    assert "dropped without commit" in run_python(code, tmp_path / "t")
    assert files(tmp_path) == []


def test_a_dropped_writer_with_nothing_to_lose_is_quiet(tmp_path, recwarn):
    gc.collect()
    recwarn.clear()
    writer = new_writer(tmp_path / "t")
    writer.commit(keep_open=True)
    del writer
    assert (recwarn.list, files(tmp_path)) == ([], ["t", "t.db"])


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_an_exception_in_the_block_aborts(tmp_path, start):
    before = contents(create(tmp_path / "t", make_rows(0, 5), 2).parent)
    writer = start(tmp_path / "t")
    writer.write_raw_data(make_rows(5, 500))
    with pytest.raises(KeyError), writer:
        raise KeyError
    assert contents(tmp_path) == before


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_a_source_that_fails_takes_back_its_call_alone(tmp_path, error):
    def rows():
        yield from make_rows(100, 600)
        raise error

    with new_writer(tmp_path / "t", 2) as writer:
        writer.write_raw_data(make_rows(0, 2))
        with pytest.raises(error):
            writer.write_raw_data(rows())
        writer.write_raw_data(make_rows(2, 4))
    assert ids(tmp_path / "t") == [0, 1, 2, 3]


def test_a_source_cannot_commit_half_of_its_call(tmp_path):
    def rows():
        yield from make_rows(0, 2)
        writer.commit(keep_open=True)

    with new_writer(tmp_path / "t") as writer, pytest.raises(ValueError, match="within one of its own calls"):
        writer.write_raw_data(rows())
    assert ids(tmp_path / "t") == []


@pytest.mark.parametrize("end", ["commit", "abort"])
def test_a_closed_writer_takes_no_more(tmp_path, end):
    with new_writer(tmp_path / "t") as writer:
        getattr(writer, end)()
    for call in (lambda: writer.write_raw_data(make_rows(0, 1)), writer.commit):
        with pytest.raises(ValueError, match=f"the writer is closed: .*{end}"):
            call()
    writer.abort()
    assert files(tmp_path) == (["t", "t.db"] if end == "commit" else [])


def test_a_writer_cannot_be_pickled(tmp_path):
    with new_writer(tmp_path / "t") as writer, pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(writer)


@pytest.mark.parametrize(("old", "new"), [(1, 1), (1, 2), (2, 1), (4, 2), (2, 11), (11, 2)])
def test_a_set_is_replaced_only_with_overwrite_and_then_whole(tmp_path, old, new):
    before = contents(create(tmp_path / "t", make_rows(0, 300), old).parent)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        pr.FileWriter(tmp_path / "t", new)
    assert contents(tmp_path) == before
    with new_writer(tmp_path / "t", new, overwrite=True) as writer:
        writer.write_raw_data(make_rows(300, 400))
        assert ids(tmp_path / "t") == list(range(300))
    assert ids(tmp_path / "t") == list(range(300, 400))
    assert len(files(tmp_path)) == 2 * new


@pytest.mark.parametrize(
    ("old", "new"), [(("t", 2), ("t1", 1)), (("t1", 1), ("t", 2)), (("t1", 2), ("t", 12))]
)
def test_a_file_of_another_set_is_never_replaced(tmp_path, old, new):
    before = contents(create(tmp_path / old[0], make_rows(0, 3), old[1]).parent)
    with pytest.raises(FileExistsError, match="of another set"):
        pr.FileWriter(tmp_path / new[0], new[1], overwrite=True)
    assert contents(tmp_path) == before


def test_overwriting_spares_files_with_similar_names(tmp_path):
    create(tmp_path / "t7", make_rows(0, 3))
    (tmp_path / "t8").write_text("notes")
    before = contents(tmp_path)
    create(tmp_path / "t", [], 4)
    create(tmp_path / "t", [], 2, overwrite=True)
    assert before.items() <= contents(tmp_path).items()
    assert len(files(tmp_path)) == len(before) + 4


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_database_of_the_user_is_never_replaced(tmp_path, overwrite):
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=r"t\.db exists and is not a PageRecord index"):
        pr.FileWriter(tmp_path / "t", overwrite=overwrite)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("rows", [3, 3000], ids=["at commit", "while writing"])
@pytest.mark.parametrize("start", ["pr.FileWriter.open_for_append(path)", "pr.FileWriter(path, 2, True)"])
def test_a_write_that_the_system_refuses_ends_the_writer_and_keeps_the_set(tmp_path, start, rows):
    before = contents(create(tmp_path / "t", make_rows(0, 5), 2).parent)
    code = f"""
        import resource
        path = sys.argv[1]
        resource.setrlimit(resource.RLIMIT_FSIZE, (13_000, 13_000))
        try:
            with {start} as writer:
                writer.add_schema({SCHEMA})
                try:
                    writer.write_raw_data({{"id": 0, "name": "", "data": bytes(900)}} for _ in range({rows}))
                    writer.commit()
                except pr.PageRecordError as error:
                    print(error.errno, path in str(error))
        except pr.PageRecordError as error:
            print("a write failed" in str(error))
    """
    assert run_python(code, tmp_path / "t").split() == [str(errno.EFBIG), "True", "True"]
    assert contents(tmp_path) == before
    append(tmp_path / "t", make_rows(5, 6))
    assert ids(tmp_path / "t") == list(range(6))


def test_an_index_that_cannot_be_written_does_not_fail_the_commit(tmp_path):
    code = """
        import resource
        import numpy as np
        sys.stderr = sys.stdout
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        pr.write(sys.argv[1], {"id": np.arange(9000, dtype="int16")}, index=["id"])
    """
    assert "the rows are committed" in run_python(code, tmp_path / "t")
    assert np.array_equal(ids(tmp_path / "t"), np.arange(9000))
    assert files(tmp_path) == ["t"]
