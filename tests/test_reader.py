"""Rows, views, batches and facts about a set, and how long they last."""

import os
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pagerecord as pr
from sample_sets import SCHEMA, append, batch_rows, contents, create, make_rows, run_python

ROWS = make_rows(0, 300)
BOUNDS = st.none() | st.integers(-320, 320)
SLICES = st.builds(slice, BOUNDS, BOUNDS, st.sampled_from([None, 2, 7, -1, -3]))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return pr.open(create(tmp_path_factory.mktemp("reader") / "t.prec", ROWS, 3))


@pytest.fixture
def path(tmp_path):
    return create(tmp_path / "t", ROWS, 3)


def test_a_position_gives_a_row(reader):
    assert [reader[at] for at in (0, 299, -1, -300, np.int8(7))] == [ROWS[at] for at in (0, 299, -1, -300, 7)]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (300, IndexError, "position 300 is out of range for 300 rows"),
        (-301, IndexError, "out of range"),
        (2**63, IndexError, "out of range"),
        ("id", TypeError, "see column"),
        ([1, 2], TypeError, "see take"),
        (slice(0, 1.5), TypeError, "slice"),
        (slice(0, 1, 0), ValueError, "step"),
    ],
)
def test_a_bad_position_is_refused(reader, key, error, message):
    for view in reader, reader.where("id >= 0"):
        with pytest.raises(error, match=message) as caught:
            view[key]
        assert isinstance(caught.value, pr.PageRecordError)


@given(slices=st.lists(SLICES, min_size=1, max_size=3), filtered=st.booleans())
@example(slices=[slice(5, None, 2**70)], filtered=False)
@example(slices=[slice(5, None, -(2**70))], filtered=True)
@example(slices=[slice(None, None, -1), slice(400, None)], filtered=False)
def test_slices_of_slices_act_as_those_of_a_list(reader, slices, filtered):
    view, rows = reader, ROWS
    if filtered:
        view, rows = reader.where("id % 5 != 2"), [row for row in ROWS if row["id"] % 5 != 2]
    for cut in slices:
        view, rows = view[cut], rows[cut]
    numbers = [row["id"] for row in rows]
    assert list(view) == list(pickle.loads(pickle.dumps(view))) == rows
    assert view.row_ids.tolist() == view.column("id").tolist() == numbers
    assert batch_rows(SCHEMA, view.take(range(-len(rows), 0))) == rows
    assert batch_rows(SCHEMA, view.take_ids(numbers[::-1])) == rows[::-1]
    assert view.statistics["id"]["min"] == min(numbers, default=None)
    assert sorted(row["id"] for row in view.shuffle()) == sorted(numbers)
    for absent in sorted(set(range(-1, 301)) - set(numbers))[::20]:
        with pytest.raises(IndexError, match=f"no row with id {absent}"):
            view.take_ids([absent])


@pytest.mark.parametrize("positions", [[9, 2, 9, -1], (), np.array([200, 3], np.uint8), np.arange(20)[::-3]])
def test_take_gives_the_rows_in_the_order_asked(reader, positions):
    assert batch_rows(SCHEMA, reader.take(positions)) == [ROWS[at] for at in positions]


@pytest.mark.parametrize(
    ("positions", "error"),
    [
        ([0, 300], IndexError),
        ([-301], IndexError),
        (np.array([2**64 - 1], np.uint64), IndexError),
        ([1.0], TypeError),
        ([True, False], TypeError),
        ([[1]], TypeError),
        (3, TypeError),
    ],
)
def test_take_refuses_what_is_not_a_list_of_positions(reader, positions, error):
    with pytest.raises(error):
        reader.take(positions)


def test_select_narrows_and_orders_the_fields(reader):
    view = reader.select("name", "id")
    assert list(view[1].items()) == [("name", "row 1"), ("id", 1)]
    assert list(view.schema) == list(view.statistics) == list(view[:5].take([0])) == ["name", "id"]
    assert reader[1] == ROWS[1]
    with pytest.raises(pr.SchemaError, match='"data" is not among those selected'):
        view.column("data")
    with pytest.raises(pr.SchemaError, match='no field "nam"; did you mean "name"'):
        reader.select("nam")
    for names in (), ("id", "id"):
        with pytest.raises(pr.SchemaError, match="different fields"):
            reader.select(*names)


def test_repr_tells_the_name_the_rows_and_the_fields(reader):
    assert (
        repr(reader)
        == "<pagerecord.Reader 't.prec' version 1, 300 rows: id: int64, name: string, data: bytes>"
    )
    assert "5 of 300 rows: id: int64>" in repr(reader[:5].select("id"))


def test_closing_ends_all_views_and_releases_the_files(path):
    before = len(os.listdir("/dev/fd"))
    with pr.open(path) as reader:
        view = reader[:5]
        assert list(reader) == ROWS
    assert len(os.listdir("/dev/fd")) <= before
    for read in (lambda: reader[0], lambda: list(view), lambda: view.column("id"), reader.verify):
        with pytest.raises(ValueError, match="closed"):
            read()
    reader.close()
    assert "300 rows" in repr(reader)


def test_results_are_writable_and_outlive_the_reader_and_its_files(tmp_path):
    grid = np.arange(12).reshape(3, 4)
    pr.write(tmp_path / "t", {"grid": grid, "n": [0, 1, 2], "data": [b"a", b"b", b"c"]})
    with pr.open(tmp_path / "t") as reader:
        batch = reader.take([0, 1, 2])
        arrays = [
            reader[0]["grid"],
            *(row["grid"] for row in reader),
            batch["grid"],
            batch["n"],
            batch["data"][0],
        ]
        expected = [array + 1 for array in arrays]
        for array in arrays:
            array += 1
        assert np.array_equal(reader.column("grid"), grid)
    os.truncate(tmp_path / "t", 0)
    assert [array.tolist() for array in arrays] == [array.tolist() for array in expected]


def test_a_reader_and_its_pickle_stay_on_their_commit_after_an_append(path):
    reader = pr.open(path)
    pickled = pickle.dumps(reader.select("id"))
    append(path, make_rows(300, 600))
    assert (list(reader), reader.version, reader.statistics["id"]["max"]) == (ROWS, 1, 299)
    assert list(pickle.loads(pickled)) == [{"id": i} for i in range(300)]
    assert len(pickled) < 1000


def test_a_reader_and_its_pickle_are_stale_after_an_overwrite(path):
    reader = pr.open(path)
    pickled = pickle.dumps(reader)
    create(path, make_rows(1000, 1300), 3, overwrite=True)
    for read in (lambda: list(reader), lambda: pickle.loads(pickled), reader.verify):
        with pytest.raises(pr.StaleError, match="replaced"):
            read()


def test_a_pickle_refuses_a_copy_that_has_diverged(tmp_path):
    (tmp_path / "a").mkdir()
    path = create(tmp_path / "a" / "t", ROWS)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    append(path, make_rows(300, 301))
    append(tmp_path / "b" / "t", make_rows(301, 302))
    pickled = pickle.dumps(pr.open(path))
    os.replace(tmp_path / "b" / "t", path)
    with pytest.raises(pr.StaleError):
        pickle.loads(pickled)


def test_version_opens_an_earlier_commit(path):
    append(path, make_rows(300, 310))
    append(path, make_rows(310, 320))
    found = [pr.open(path, version=version) for version in (1, 2, 3, None)]
    assert [(one.version, len(one)) for one in found] == [(1, 300), (2, 310), (3, 320), (3, 320)]
    for version, message in (4, "no version 4; the newest is 3"), (0, "at least 1"):
        with pytest.raises(ValueError, match=message):
            pr.open(path, version=version)


def test_a_set_can_be_moved_and_renamed(path):
    (path.parent / "elsewhere").mkdir()
    for file in list(path.parent.glob("t*")):
        file.rename(path.parent / "elsewhere" / f"new.bin{file.name[1:]}")
    append(path.parent / "elsewhere" / "new.bin2", make_rows(300, 301))
    reader = pr.open(path.parent / "elsewhere" / "new.bin")
    assert (list(reader), reader.verify()) == (make_rows(0, 301), [])


def test_reading_needs_no_write_permission_and_changes_nothing(path):
    before = contents(path.parent)
    for file in path.parent.iterdir():
        file.chmod(0o444)
    path.parent.chmod(0o555)
    # Modes do not bind root, so the child gives up its capabilities.
    code = """
        import ctypes, os
        if os.geteuid() == 0:
            this_process, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
            assert ctypes.CDLL(None).capset(this_process, none) == 0
        reader = pr.open(sys.argv[1])
        print(len(list(reader)), len(reader.where(id=3)), reader.verify())
        try:
            pr.FileWriter.open_for_append(sys.argv[1])
        except PermissionError as error:
            print(isinstance(error, pr.PageRecordError))
    """
    try:
        assert run_python(code, path).splitlines() == ["300 1 []", "True"]
    finally:
        path.parent.chmod(0o700)
    assert contents(path.parent) == before
