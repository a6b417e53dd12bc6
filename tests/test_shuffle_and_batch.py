"""Shuffling is a permutation fixed by seed and epoch. Batching cuts any order into runs."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from sample_sets import create

SIZE = 10_000


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    rows = ({"id": number} for number in range(SIZE))
    return pr.open(create(tmp_path_factory.mktemp("shuffle") / "t", rows, 3, {"id": {"type": "int32"}}))


def order(rows):
    return [row["id"] for row in rows]


@given(
    size=st.integers(0, 70) | st.integers(0, 3000), seed=st.integers(0, 2**64 - 1), batch=st.integers(1, 300)
)
def test_rows_and_batches_give_the_same_permutation(reader, size, seed, batch):
    shuffled = reader[:size].shuffle(seed)
    found = order(shuffled)
    assert (len(shuffled), sorted(found)) == (size, list(range(size)))
    for drop in False, True:
        runs = [found[start : start + batch] for start in range(0, size, batch)]
        runs = [run for run in runs if len(run) == batch or not drop]
        batches = shuffled.batch(batch, drop_remainder=drop)
        assert [one["id"].tolist() for one in batches] == runs
        assert len(batches) == len(runs)


def test_the_order_depends_on_seed_and_epoch_alone(reader, tmp_path):
    def shuffled(source, seed, epoch):
        rows = source.shuffle(seed)
        rows.set_epoch(epoch)
        return tuple(order(pickle.loads(pickle.dumps(rows))))

    pr.write(tmp_path / "t", {"id": np.arange(100)})
    keys = [(seed, epoch) for seed in range(4) for epoch in range(4)]
    orders = [shuffled(reader[:100], *key) for key in keys]
    assert len(set(orders)) == len(keys)
    assert orders == [shuffled(pr.open(tmp_path / "t"), *key) for key in keys]
    assert orders[0] == tuple(order(reader[:100].shuffle()))


def test_the_order_is_the_same_in_every_release(reader):
    rows = reader.shuffle(seed=7)
    rows.set_epoch(3)
    assert order(reader[:10].shuffle()) == [7, 4, 6, 5, 3, 8, 2, 9, 1, 0]
    assert order(rows)[:6] == [3236, 6146, 6108, 2735, 5574, 6212]


def test_set_epoch_reaches_through_batches_and_spares_a_running_pass(reader):
    rows, batches = reader.shuffle(), reader.shuffle().batch(SIZE)
    running = iter(rows)
    rows.set_epoch(1)
    batches.set_epoch(1)
    assert order(running) == order(reader.shuffle())
    assert next(iter(batches))["id"].tolist() == order(rows)


@pytest.mark.parametrize("seed", range(3))
def test_a_shuffle_is_well_mixed(reader, seed):
    found = np.array(order(reader.shuffle(seed)))
    # For a uniform permutation, a correlation has a deviation of 0.01, and this sum has 81 +- 13.
    assert abs(np.corrcoef(found, np.arange(SIZE))[0, 1]) < 0.05
    assert abs(np.corrcoef(found[1:], found[:-1])[0, 1]) < 0.05
    counts = np.histogram2d(found, np.arange(SIZE), bins=10)[0]
    assert 30 < ((counts - 100) ** 2 / 100).sum() < 150


def test_every_order_of_a_few_rows_is_about_as_likely(reader):
    _, counts = np.unique(
        [order(reader[:4].shuffle(seed)) for seed in range(2400)], axis=0, return_counts=True
    )
    assert len(counts) == 24
    assert 55 < counts.min() <= counts.max() < 150


def test_repr_shows_the_steps(reader):
    assert (
        repr(reader.shuffle(3).batch(8, True))
        == "<pagerecord.Dataset open().shuffle(seed=3).batch(8, drop_remainder)>"
    )


def test_shuffling_batches_keeps_each_whole(reader):
    found = [batch["id"].tolist() for batch in reader[:95].batch(10).shuffle()]
    assert found != sorted(found) == [list(range(95))[start : start + 10] for start in range(0, 95, 10)]


@pytest.mark.parametrize(
    ("method", "argument", "error"),
    [
        ("batch", 0, ValueError),
        ("batch", 2.5, TypeError),
        ("shuffle", -1, ValueError),
        ("shuffle", None, TypeError),
        ("set_epoch", -1, ValueError),
    ],
)
def test_a_bad_argument_is_refused_at_once(reader, method, argument, error):
    with pytest.raises(error, match="must be"):
        getattr(reader[:], method)(argument)
