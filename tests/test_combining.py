"""One data set of several: concat, interleave and mix."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import counting, ns, numbers

_inputs = st.lists(
    st.tuples(st.sampled_from([numbers, numbers, counting]), st.integers(0, 12)), min_size=1, max_size=4
)
APART = 100_000


def made(inputs):
    """The data sets, and the numbers in each."""
    return (
        [source(rows, APART * at) for at, (source, rows) in enumerate(inputs)],
        [list(range(APART * at, APART * at + rows)) for at, (_, rows) in enumerate(inputs)],
    )


def check(dataset, inputs, expected):
    assert ns(dataset) == expected
    assert isinstance(dataset, pr.Dataset) == all(source is numbers for source, _ in inputs)
    assert isinstance(dataset, pr.Stream) or len(dataset) == len(expected)


@given(_inputs)
def test_concat_gives_one_after_another(inputs):
    datasets, lists = made(inputs)
    check(pr.concat(datasets), inputs, list(itertools.chain(*lists)))


@given(_inputs)
def test_interleave_gives_every_row_in_turns(inputs):
    datasets, lists = made(inputs)
    turns = itertools.zip_longest(*lists)
    check(pr.interleave(datasets), inputs, [n for turn in turns for n in turn if n is not None])


@given(_inputs)
def test_interleave_as_ready_keeps_the_order_of_each(inputs):
    datasets, lists = made(inputs)
    found = ns(pr.interleave(datasets, deterministic=False))
    assert sorted(found, key=lambda n: n // APART) == list(itertools.chain(*lists))


def test_the_last_of_concat_and_any_of_interleave_may_be_endless():
    short, endless = numbers(2), numbers(2, 5).repeat()
    assert ns(pr.concat([short, endless])[:5]) == [0, 1, 5, 6, 5]
    assert ns(pr.interleave([endless, short, endless])[:9]) == [5, 0, 5, 6, 1, 6, 5, 5, 6]


@given(_inputs, st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(lambda weights: weights[0]))
def test_a_strict_mix_takes_turns_until_one_is_missing(inputs, weights):
    datasets, lists = made(inputs)
    weights = weights[: len(inputs)]
    expected = []
    for source in itertools.cycle(np.repeat(range(len(weights)), weights)):
        if not lists[source]:
            break
        expected.append(lists[source].pop(0))
    check(pr.mix(datasets, weights, strict=True), inputs, expected)


@given(_inputs, st.integers(0, 99))
def test_a_mix_keeps_each_order_and_is_the_same_for_streams(inputs, seed):
    datasets, lists = made(inputs)
    found = ns(pr.mix(made([(counting, rows) for _, rows in inputs])[0], seed=seed))
    check(pr.mix(datasets, seed=seed), inputs, found)
    taken = [[n for n in found if n // APART == at] for at in range(len(lists))]
    assert all(some == every[: len(some)] for some, every in zip(taken, lists, strict=True))
    assert any(some == every for some, every in zip(taken, lists, strict=True))


@pytest.mark.parametrize("weights", [[3, 1], [0.7, 0.2, 0.1], [1, 0, 99], [np.pi, 1], [1e308, 1e308]])
def test_a_mix_has_its_proportions(weights):
    mixed = pr.mix([numbers(3, APART * at).repeat() for at in range(len(weights))], weights)
    counts = np.bincount(np.array(ns(mixed[:15_000])) // APART)
    shares = np.divide(weights, max(weights))
    assert counts / 15_000 == pytest.approx(shares / shares.sum(), rel=0.02)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=3), st.booleans())
def test_until_all_ends_with_the_last_row_not_yet_seen(sizes, strict):
    datasets, lists = made([(numbers, rows) for rows in sizes])
    mixed = pr.mix([one.shuffle() for one in datasets], strict=strict, until="all")
    found = ns(mixed)
    assert len(found) == len(mixed)
    assert set(found) == set(itertools.chain(*lists))
    assert found.count(found[-1]) == 1


def test_a_short_source_is_shuffled_anew_each_time_round():
    short = ns(pr.mix([numbers(10).shuffle(), numbers(30, APART)], strict=True, until="all"))[::2]
    rounds = [tuple(short[at : at + 10]) for at in (0, 10, 20)]
    assert len(set(rounds)) == 3
    assert all(sorted(one) == list(range(10)) for one in rounds)


def test_a_mix_is_the_same_in_every_release():
    pair = [numbers(50), numbers(50, 100)]
    assert ns(pr.mix(pair, [3, 1])[:12]) == [0, 1, 100, 2, 3, 4, 5, 101, 6, 7, 8, 9]
    assert ns(pr.mix(pair, [3, 1], seed=1)[:12]) != ns(pr.mix(pair, [3, 1])[:12])


@pytest.mark.parametrize("source", [numbers, counting])
@pytest.mark.parametrize("combine", [pr.concat, pr.interleave, pr.mix])
def test_rows_with_the_same_id_get_their_own_random_numbers(source, combine):
    rows = source(20)
    drawn = list(combine([rows, rows]).repeat(2).random_map(lambda row, rng: rng.random()))
    assert len(set(drawn)) == len(drawn) > 40


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda rows: pr.concat([]), ArgumentTypeError, "one or more data sets"),
        (lambda rows: pr.interleave(rows), ArgumentTypeError, "a list"),
        (lambda rows: pr.mix([rows, [1]]), ArgumentTypeError, "data sets"),
        (lambda rows: pr.concat([rows.repeat(), rows]), UsageError, "never come"),
        (lambda rows: pr.mix([rows, rows], [1]), UsageError, "2 in all"),
        (lambda rows: pr.mix([rows, rows], [0, 0]), UsageError, "above 0"),
        (lambda rows: pr.mix([rows, rows], [1, np.nan]), UsageError, "data set 1"),
        (lambda rows: pr.mix([rows, rows], [1, 1e-9]), UsageError, "1/20,000"),
        (lambda rows: pr.mix([rows, rows], [0.5, 0.5], strict=True), UsageError, "numbers of turns"),
        (lambda rows: pr.mix([rows], until="last"), UsageError, '"first" or "all"'),
        (lambda rows: pr.mix([rows, rows[:0]], until="all"), UsageError, "length above 0"),
        (lambda rows: pr.mix([rows, counting(3)], until="all"), UsageError, r"repeat\(\)"),
    ],
)
def test_a_bad_argument_is_refused_at_once(act, error, message):
    with pytest.raises(error, match=message):
        act(numbers(5))
