"""Which rows make a step, and what is read to deliver it."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord import _core
from pagerecord.errors import ArgumentTypeError, PositionError, UsageError
from pipelines import build, ns, numbers, plain, recipes, restored, saved, write_numbers


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("steps") / "numbers.prec"
    write_numbers(path).close()
    return path


class Spy:
    """Notes which of a projection's methods are called."""

    def __init__(self, projection, calls):
        self._projection, self._calls = projection, calls

    def __getattr__(self, name):
        self._calls.append(name)
        return getattr(self._projection, name)


@pytest.fixture(scope="module", autouse=True)
def _spied_feeds():
    """The core's feed takes only a real projection. It is noted as the method that gives the same."""
    real = _core.Feed

    def feed(projection, pieces, size):
        if isinstance(projection, Spy):
            projection._calls.append("batches" if size else "rows")
            projection = projection._projection
        return real(projection, pieces, size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_core, "Feed", feed)
        yield


def spied(reader):
    calls = []
    reader._node.projection = Spy(reader._node.projection, calls)
    return reader, calls


# A row's "n" is its id, plus 100 in the second source.
_ORDERS = {
    "shuffle": lambda rows: rows.shuffle(1),
    "view": lambda rows: rows.where(label=[0, 2])[::-1].shuffle(block=4),
    "repeat": lambda rows: rows[:11].shuffle().repeat(3),
    "sample": lambda rows: rows.sample("label", 20),
    "balance": lambda rows: rows[:20].balance("label"),
    "concat": lambda rows: pr.concat([rows[:9].select("n"), numbers(9, 100)]).shuffle(),
    "interleave": lambda rows: pr.interleave([rows[:9].select("n").shuffle(), numbers(4, 100)]),
    "mix": lambda rows: pr.mix([rows[:20].select("n"), numbers(3, 100).shuffle()], until="all"),
}


@settings(max_examples=80)
@given(
    st.sampled_from(sorted(_ORDERS)), st.integers(1, 4), st.integers(1, 7), st.integers(0, 3), st.booleans()
)
def test_ids_and_sources_are_those_delivered_and_cost_no_read(path, order, ranks, batch, epoch, twice):
    reader, calls = spied(pr.open(path))
    train = _ORDERS[order](reader).shard(ranks - 1, ranks).map(dict).batch(batch).prefetch()
    train = train.repeat(2) if twice else train
    calls.clear()
    steps = range(len(train))
    told = [train.ids_at(step, epoch=epoch) + 100 * train.sources_at(step, epoch=epoch) for step in steps]
    assert not calls
    train.set_epoch(epoch)
    assert [one.tolist() for one in told] == [one["n"].tolist() for one in train]
    assert train.ids_at(-1).tolist() == (told[-1] % 100).tolist()


@given(recipes)
def test_length_indexing_and_workers_agree_with_a_pass(path, recipe):
    dataset = build(recipe, pr.open(path))
    whole = plain(dataset, 30)
    assert whole == plain(build(recipe, pr.open(path), threads=2), 30)
    if isinstance(dataset, pr.Dataset):
        assert len(dataset[:30]) == len(whole)
        assert plain(dataset[step] for step in range(len(whole))) == whole
        for worker in range(3):
            assert plain(pr.DataIterator(dataset._node, 0, worker, 3), 10) == whole[worker::3]


def test_a_step_that_does_not_exist_is_refused():
    with pytest.raises(PositionError, match="out of range for 3"):
        numbers(5).batch(2).ids_at(3)
    with pytest.raises(PositionError, match="endless"):
        numbers(5).repeat().ids_at(-1)
    with pytest.raises(ArgumentTypeError, match="position"):
        numbers(5).ids_at(1.0)
    with pytest.raises(UsageError, match="epoch"):
        numbers(5).ids_at(1, epoch=-1)


@pytest.mark.parametrize("remainder", ["pad", "drop", "uneven"])
@pytest.mark.parametrize("options", [{}, {"block": 4}])
@pytest.mark.parametrize("workers", [1, 3])
def test_shuffle_shard_and_batch_make_no_single_rows(path, remainder, options, workers):
    reader, calls = spied(pr.open(path).where("n != 3"))
    train = reader.shuffle(**options).shard(3, 4, remainder, mark="extra").batch(4).prefetch()
    batches = list(pr.DataIterator(train._node, 0, 0, workers))
    assert set(calls) == {"batches"}
    assert len(calls) <= len(batches)


@pytest.mark.parametrize("order", [lambda rows: rows, lambda rows: rows.shuffle()], ids=["at once", "fed"])
def test_the_spy_sees_single_rows(path, order):
    reader, calls = spied(pr.open(path))
    assert sorted(ns(order(reader))) == list(range(len(reader)))
    assert set(calls) == {"rows"}


def test_a_resumed_pass_makes_no_single_rows_either(path):
    reader, calls = spied(pr.open(path))
    train = reader.shuffle().shard(6, 7).batch(2)
    iterator = iter(train)
    first = ns(itertools.islice(iterator, 1))
    assert len(first + ns(restored(train, saved(iterator)))) == 9
    assert set(calls) == {"batches"}


def test_a_repeated_pass_makes_no_single_rows_either(path):
    reader, calls = spied(pr.open(path))
    assert len(ns(reader.shuffle().shard(0, 2).batch(4).repeat(3))) == 90
    assert set(calls) == {"batches"}
