"""`map` and `random_map` give the same results, and the same errors, wherever the function runs."""

import functools
import os
import signal
import sys
import threading
import time
import traceback

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import create, make_rows

WAYS = [{}, {"threads": 3}, {"processes": 2}]
ways = pytest.mark.parametrize("way", WAYS, ids=["alone", "threads", "processes"])


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    return pr.open(create(tmp_path_factory.mktemp("map") / "t", make_rows(0, 100), 2))


def late_id(row):
    time.sleep(0.002 * (row["id"] % 7 == 0))
    return row["id"]


def draw(_, rng):
    return int(rng.integers(2**62))


class TwoArguments(ValueError):
    def __init__(self, what, where):
        super().__init__(f"{what} at {where}")
        self.where, self.lock = where, threading.Lock()


def local_error():
    class Local(Exception):
        pass

    return Local("only here")


def fail_at_57(make, row):
    if row["id"] == 57:
        raise make()
    return row


def failure(pipeline, kind):
    with pytest.raises(kind) as caught:
        list(pipeline)
    return caught.value, "".join(traceback.format_exception(caught.value))


@ways
def test_the_order_is_kept(ds, way):
    order = [row["id"] for row in ds.shuffle(1)]
    assert list(ds.shuffle(1).map(late_id, **way)) == order
    assert list(ds.filter(bool).map(late_id, **way)) == list(range(100))
    assert np.concatenate(list(ds.shuffle(1).map(late_id, **way).batch(7))).tolist() == order


def test_threads_work_at_the_same_time(ds):
    meeting = threading.Barrier(4, timeout=30)
    assert sorted(ds[:4].map(lambda row: meeting.wait(), threads=4)) == [0, 1, 2, 3]


def test_one_step_can_serve_two_threads(ds):
    shared = ds.map(late_id, processes=2)
    assert sorted(pr.interleave([shared, shared], deterministic=False)) == sorted([*range(100)] * 2)


@pytest.mark.parametrize("way", [*WAYS, {"threads": 8}, {"processes": 1}, {"processes": 3}], ids=str)
def test_random_numbers_belong_to_the_row(ds, way):
    expected = [ds.random_map(draw, 5)[at] for at in range(100)]
    assert list(ds.random_map(draw, 5, **way)) == expected
    assert list(ds.filter(bool).random_map(draw, 5, **way)) == expected
    assert list(ds.shuffle(2).random_map(draw, 5, **way)) == [expected[row["id"]] for row in ds.shuffle(2)]


def test_random_numbers_differ_by_seed_epoch_row_source_step_and_draw(ds):
    later = ds.random_map(draw)
    later.set_epoch(1)
    drawn = [*ds.random_map(draw), *later, *ds.random_map(draw, 1), *ds.random_map(draw).random_map(draw)]
    assert len(set(drawn)) == 400
    for again in ds.repeat(2), pr.concat([ds, ds]), ds[:3].sample([1, 1, 1], 200):
        assert len(set(again.random_map(draw))) == 200


def global_draw(_):
    return int(np.random.randint(2**62))


def test_processes_do_not_repeat_each_other_with_the_global_generator(ds):
    global_draw(None)
    assert len(set(ds.map(global_draw, processes=2))) == 100


@ways
@pytest.mark.parametrize(
    "after", [lambda ds: ds, lambda ds: ds.batch(8).prefetch()], ids=["rows", "prefetch"]
)
@pytest.mark.parametrize(
    ("make", "kind", "text"),
    [
        (functools.partial(KeyError, "lost"), KeyError, "lost"),
        (functools.partial(TwoArguments, "bad", 3), TwoArguments, "bad at 3"),
        (StopIteration, RuntimeError, "StopIteration"),
        (local_error, Exception, "only here"),
    ],
    ids=["plain", "own constructor", "StopIteration", "unpicklable"],
)
def test_an_exception_arrives_with_type_traceback_and_row_id(ds, way, after, make, kind, text):
    error, shown = failure(after(ds.shuffle().map(functools.partial(fail_at_57, make), **way)), kind)
    assert text in str(error)
    assert error.row_id == 57
    assert "id 57" in shown
    assert "in fail_at_57" in shown
    assert kind is not TwoArguments or error.where == 3


def test_a_pass_goes_on_after_an_exception_without_loss(ds):
    faults = [OSError("once")]

    def flaky(row):
        if row["id"] == 57 and faults:
            raise faults.pop()
        return row["id"]

    iterator, seen = iter(ds.map(flaky, 2).prefetch()), []
    with pytest.raises(OSError, match="once"):
        seen.extend(iterator)
    assert [*seen, *iterator] == list(range(100))


def test_a_function_that_returns_nothing_is_refused(ds):
    assert "returned None" in failure(ds.map(lambda row: None), ValueError)[1]


def lock_at_57(row):
    return threading.Lock() if row["id"] == 57 else row


def test_what_cannot_reach_or_leave_a_process_is_named(ds):
    error, shown = failure(ds.map(lock_at_57, processes=2), pr.PageRecordError)
    assert (error.row_id, "cannot be pickled" in shown) == (57, True)
    assert "cannot be pickled" in failure(ds.map(lock_at_57).map(str, processes=2), pr.PageRecordError)[1]


def die(row):
    os.kill(os.getpid(), signal.SIGKILL)


def die_while_answering(row):
    """The answer is larger than a pipe holds, and the process dies as soon as part of it is written."""
    from multiprocessing.connection import Connection

    def send_part(self, data, *_):
        os.write(self.fileno(), b"\x00\x10\x00\x00part")
        die(row)

    Connection._send = send_part
    return row


@pytest.mark.parametrize("function", [die, die_while_answering, sys.exit])
def test_a_dead_process_is_an_error(ds, function):
    assert "died" in failure(ds.map(function, processes=2).prefetch(), pr.PageRecordError)[1]
