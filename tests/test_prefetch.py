"""`prefetch` works ahead by a bounded number of elements, and changes nothing else."""

import threading
import time

import pytest

import pagerecord as pr


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture
def ds():
    return pr.from_arrays({"id": list(range(200))})


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("indexed", [True, False])
def test_it_is_ahead_by_its_count_and_no_more(ds, count, indexed):
    made = []

    def note(batch):
        made.append(threading.current_thread())
        return batch

    iterator = iter((ds if indexed else ds.filter(bool)).batch(4).map(note).prefetch(count))
    assert made == []
    for taken in 1, 2, 3:
        next(iterator)
        wait_for(lambda: len(made) >= taken + count)  # noqa: B023
        time.sleep(0.02)
        assert len(made) == taken + count
    assert threading.current_thread() not in made


@pytest.mark.parametrize("indexed", [True, False])
def test_the_state_counts_what_was_delivered(ds, indexed):
    made = []
    source = (ds if indexed else ds.filter(bool)).map(lambda row: made.append(0) or row["id"])
    iterator = iter(source.prefetch(50))
    assert [next(iterator) for _ in range(3)] == [0, 1, 2]
    wait_for(lambda: len(made) >= 53)
    for pipeline in source, source.prefetch(1):
        resumed = iter(pipeline)
        resumed.load_state_dict(iterator.state_dict())
        assert list(resumed) == list(range(3, 200))


def test_an_error_comes_after_the_elements_before_it():
    def rows():
        yield from range(5)
        raise OSError("gone")

    seen = []
    with pytest.raises(OSError, match="gone"):
        seen.extend(pr.from_generator(rows).prefetch(100).prefetch(2))
    assert seen == list(range(5))


def test_a_dropped_iterator_lets_its_generator_clean_up():
    closed = threading.Event()

    def rows():
        try:
            yield from range(1000)
        finally:
            closed.set()

    assert next(iter(pr.from_generator(rows).prefetch())) == 0
    assert closed.wait(30)
