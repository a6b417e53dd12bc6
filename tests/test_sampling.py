"""Rows drawn by weight, or equally from each class."""

import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import ns, numbers, write_numbers


def test_rows_come_in_proportion_to_their_weights():
    counts = np.bincount(ns(numbers(5).sample([0, 1, 3, 6, 0], 50_000).batch(5000)), minlength=5)
    assert counts / 50_000 == pytest.approx([0, 0.1, 0.3, 0.6, 0], rel=0.05)


def test_the_weights_may_be_a_field_of_a_view(tmp_path):
    view = write_numbers(tmp_path / "numbers.prec").where("n >= 30")
    drawn = ns(view.sample("label"))
    assert drawn == ns(view.sample(view.column("label"))) != ns(view.sample("label", seed=1))
    assert len(drawn) == 30
    assert all(n >= 30 and n % 3 for n in drawn)


@given(st.lists(st.sampled_from("aaaabbc"), min_size=1), st.none() | st.integers(0, 60), st.integers(0, 9))
def test_classes_and_the_rows_within_each_come_equally_often(labels, count, seed):
    balanced = pr.from_arrays({"n": np.arange(len(labels)), "label": labels}).balance("label", count, seed)
    times = collections.Counter(ns(balanced))
    assert times.total() == len(balanced) == (len(labels) if count is None else count)
    classes = [[times[n] for n, label in enumerate(labels) if label == one] for one in set(labels)]
    assert np.ptp([sum(rows) for rows in classes]) <= 1
    assert all(np.ptp(rows) <= 1 for rows in classes)


def test_over_the_epochs_balance_reaches_all_of_a_large_class():
    rows = pr.from_arrays({"n": np.arange(22), "rare": np.arange(22) < 2})
    assert set(ns(rows.balance("rare", 10).repeat(40))) == set(range(22))


def test_a_row_that_is_drawn_again_gets_other_random_numbers():
    assert len(set(numbers(1).sample([1], 20).random_map(lambda row, rng: rng.random()))) == 20


def test_the_draws_are_the_same_in_every_release():
    assert ns(numbers(9).sample("n")) == [8, 3, 3, 7, 7, 6, 6, 8, 8]
    rows = pr.from_arrays({"n": np.arange(9), "label": np.arange(9) // 7})
    assert ns(rows.balance("label")) == [3, 7, 7, 5, 7, 0, 2, 8, 8]


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda rows: rows.sample([1, 2]), UsageError, "3 in all"),
        (lambda rows: rows.sample([1, -2, 1]), UsageError, "row 1"),
        (lambda rows: rows.sample(2), ArgumentTypeError, "a number for each row"),
        (lambda rows: rows.sample("weight"), pr.SchemaError, "weight"),
        (lambda rows: rows.sample("n", -1), UsageError, "count"),
        (lambda rows: rows.balance(None), ArgumentTypeError, "name of a field"),
        (lambda rows: rows[:0].balance("n", 1), UsageError, "no rows"),
        (lambda rows: rows.map(dict).balance("n"), UsageError, r"before map\(\)"),
    ],
)
def test_a_bad_argument_is_refused_at_once(act, error, message):
    with pytest.raises(error, match=message):
        act(numbers(3))
