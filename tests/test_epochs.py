"""Only set_epoch and repeat change the epoch."""

import itertools
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import counting, ns, numbers

pytestmark = pytest.mark.filterwarnings("error")

_RANDOM = [
    lambda rows: rows.shuffle().batch(4),
    lambda rows: rows[2:].sample("n"),
    lambda rows: rows.balance("n"),
    lambda rows: rows.filter(bool).shuffle(buffer=9),
    lambda rows: rows.random_map(lambda row, rng: {"n": rng.integers(1000)}),
    lambda rows: pr.mix([counting(30), rows.split([0.9, 0.1])[0].shuffle()]),
]


def at(dataset, epoch):
    dataset.set_epoch(epoch)
    return ns(dataset)


@pytest.mark.parametrize("make", _RANDOM)
def test_a_second_whole_pass_over_a_random_epoch_warns(make):
    train = make(numbers(30))
    next(iter(train))
    first = ns(train)
    with pytest.warns(UserWarning, match="second pass over epoch 0.*set_epoch") as caught:
        assert ns(list(train)) == first
    assert caught[0].filename == __file__
    assert at(train, 1) != first
    assert at(train, 0) == first


def test_a_fixed_order_never_warns():
    valid = numbers(5).shard(0, 2).batch(2)
    assert ns(valid) == ns(valid) == [0, 2, 4]


@pytest.mark.parametrize("make", _RANDOM)
def test_set_epoch_reaches_what_is_made_from_a_data_set(make):
    rows = numbers(30)
    earlier = make(rows)
    rows.set_epoch(2)
    assert ns(earlier) == ns(make(rows)) == at(make(numbers(30)), 2)


def test_the_latest_set_epoch_wins_and_does_not_reach_back():
    base = numbers(30).shuffle()
    left, right = base.batch(2), base.batch(3)
    orders = [at(numbers(30).shuffle(), epoch) for epoch in range(3)]
    left.set_epoch(2)
    assert [ns(left), ns(right), ns(base)] == [orders[2], orders[0], orders[0]]
    base.set_epoch(1)
    assert ns(pickle.loads(pickle.dumps(left))) == ns(left) == ns(right) == orders[1]


@given(st.integers(0, 12), st.integers(1, 4), st.integers(0, 2), st.sampled_from([numbers, counting]))
def test_repeat_gives_one_epoch_after_another(rows, count, epoch, source):
    shuffled = source(rows).shuffle(buffer=8)
    expected = [n for one in range(epoch * count, (epoch + 1) * count) for n in at(shuffled, one)]
    assert at(shuffled.repeat(count), epoch) == expected
    endless = shuffled.repeat()
    endless.set_epoch(epoch * count)
    assert ns(itertools.islice(endless, rows * count)) == expected


def test_an_endless_repeat_of_nothing_ends():
    assert list(numbers(0).repeat()) == list(counting(0).repeat()) == []


def test_batches_span_epochs_only_if_made_after_repeat():
    assert [len(one["n"]) for one in numbers(5).repeat(2).batch(4)] == [4, 4, 2]
    assert [len(one["n"]) for one in numbers(5).batch(4).repeat(2)] == [4, 1, 4, 1]


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda rows: rows.repeat(0), UsageError, "at least 1"),
        (lambda rows: rows.repeat(2**61), UsageError, "too many"),
        (lambda rows: rows.repeat().repeat(2), UsageError, "endless already"),
        (lambda rows: len(rows.repeat()), ArgumentTypeError, "no length"),
        (lambda rows: rows.repeat()[-3:], UsageError, "no last"),
        (lambda rows: rows.set_epoch(-1), UsageError, "at least 0"),
        (lambda rows: rows.set_epoch(1.0), ArgumentTypeError, "integer"),
    ],
)
def test_a_bad_argument_is_refused_at_once(act, error, message):
    with pytest.raises(error, match=message):
        act(numbers(5))


def test_set_epoch_reaches_a_view_thousands_deep():
    rows = view = numbers(3000)
    for _ in range(2990):
        view = view[1:]
    rows.set_epoch(2)
    assert ns(view.shuffle()) == at(numbers(10, 2990).shuffle(), 2)


def test_resuming_after_a_whole_pass_does_not_warn(recwarn):
    train = numbers(30).shuffle()
    state = iter(train).state_dict()
    first, resumed = ns(train), iter(train)
    resumed.load_state_dict(state)
    assert (ns(resumed), list(recwarn)) == (first, [])


def test_an_endless_repeat_outlasts_an_epoch_that_chance_leaves_empty():
    lucky = numbers(1).random_map(lambda row, rng: {"n": rng.random()}).filter(lambda row: row["n"] < 0.3)
    assert len(list(zip(range(50), lucky.repeat(), strict=False))) == 50
    assert list(lucky.filter(lambda row: False).repeat()) == []
