"""Shuffles by block, window and buffer: permutations that keep reads close together."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagerecord.errors import UsageError
from pipelines import counting, ns, numbers

_rows, _seeds = st.integers(0, 300), st.integers(0, 2**64 - 1)


@given(_rows, st.integers(1, 20), st.integers(0, 60), _seeds)
def test_each_window_reads_few_blocks(rows, block, more, seed):
    window = block + more
    order = ns(numbers(rows).shuffle(seed, block=block, window=window))
    assert sorted(order) == list(range(rows))
    for start in range(0, rows, window):
        assert len({n // block for n in order[start : start + window]}) <= window // block + 3


@given(_rows, st.integers(1, 50), _seeds)
def test_a_buffer_permutes_each_run_of_rows_with_or_without_random_access(rows, buffer, seed):
    order = ns(counting(rows).shuffle(seed, buffer=buffer))
    assert order == ns(numbers(rows).shuffle(seed, buffer=buffer))
    assert sorted(order) == list(range(rows))
    assert [n // buffer for n in order] == [n // buffer for n in range(rows)]


def test_blocks_travel_far_and_neighbours_part():
    order = ns(numbers(4000).shuffle(block=10).batch(4000))
    assert {n // 1000 for n in order[:400]} == {0, 1, 2, 3}
    assert sum(abs(a - b) == 1 for a, b in itertools.pairwise(order)) < 120


def test_windows_are_permuted_each_in_its_own_way_without_end():
    order = ns(numbers(10).repeat().shuffle(buffer=10)[:50])
    assert len({tuple(order[at : at + 10]) for at in range(0, 50, 10)}) == 5


def test_the_order_is_the_same_in_every_release():
    assert ns(numbers(11).shuffle(2, block=2, window=4)) == [9, 6, 8, 7, 10, 0, 2, 1, 4, 5, 3]
    assert ns(counting(11).shuffle(2, buffer=4)) == [1, 2, 0, 3, 4, 5, 7, 6, 9, 10, 8]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: counting(5).shuffle(), "buffer="),
        (lambda: counting(5).shuffle(block=2), "buffer="),
        (lambda: numbers(5).repeat().shuffle(), "buffer="),
        (lambda: numbers(5).shuffle(block=4, window=2), "at least the block"),
        (lambda: numbers(5).shuffle(block=4, buffer=8), "either buffer"),
        (lambda: numbers(5).shuffle(block=0), "block must be"),
        (lambda: counting(5).shuffle(buffer=0), "buffer must be"),
    ],
)
def test_a_bad_argument_is_refused_at_once(act, message):
    with pytest.raises(UsageError, match=message):
        act()
