"""A saved state gives the rest of the pass: in any process, and on any rank."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import UsageError
from pipelines import (
    MOST_STEPS,
    build,
    counting,
    noisy,
    ns,
    numbers,
    plain,
    recipes,
    restored,
    saved,
    write_numbers,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("resume") / "numbers.prec"
    write_numbers(path, shard_num=2).close()
    return path


@pytest.fixture
def reader(path):
    return pr.open(path)


def after(dataset, steps):
    iterator = iter(dataset)
    plain(iterator, steps)
    return saved(iterator)


@settings(max_examples=80)
@given(recipes, st.integers(0, 20), st.integers(0, 10), st.integers(0, 2), st.integers(1, 3))
def test_the_rest_is_identical_also_when_resumed_twice(path, recipe, first, second, epoch, threads):
    dataset = build(recipe, pr.open(path))
    dataset.set_epoch(epoch)
    whole = plain(dataset)
    dataset.set_epoch(epoch)
    once = restored(build(recipe, pr.open(path), threads), after(dataset, first))
    assert plain(once, second) == whole[first : first + second]
    twice = restored(build(recipe, pr.open(path)), saved(once))
    assert plain(twice, MOST_STEPS - first - second) == whole[first + second :]


@settings(max_examples=40)
@given(recipes, st.integers(0, 8), st.integers(0, 1))
def test_each_worker_resumes_its_own_part(path, recipe, steps, worker):
    node = build(recipe, pr.open(path))._node
    whole = plain(pr.DataIterator(node, 1, worker, 2))
    stopped, resumed = pr.DataIterator(node, 1, worker, 2), pr.DataIterator(node, 0, worker, 2)
    plain(stopped, steps)
    resumed.load_state_dict(saved(stopped))
    assert plain(resumed, MOST_STEPS - steps) == whole[steps:]


def test_the_rest_is_identical_in_a_new_process(path):
    cases, expected = [], []

    @settings(max_examples=25)
    @given(recipes, st.integers(1, 9))
    def collect(recipe, steps):
        iterator = iter(build(recipe, pr.open(path)))
        plain(iterator, steps)
        cases.append([recipe, iterator.state_dict()])
        expected.append(plain(iterator))

    collect()
    script = (
        "import json, sys, pagerecord as pr; from pipelines import build, plain, restored\n"
        "print(json.dumps([plain(restored(build(recipe, pr.open(sys.argv[1]), 2), state))"
        " for recipe, state in json.load(sys.stdin)]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, path],
        input=json.dumps(cases).encode(),
        cwd=os.path.dirname(__file__),
        env={**os.environ, "PYTHONHASHSEED": "123"},
    )
    assert json.loads(output) == expected
    assert sum(map(len, expected)) > 100


def test_later_epochs_are_whole(reader):
    train = reader.shuffle(3).batch(7)
    assert len(list(restored(train, after(train, 4)))) == len(train) - 4
    train.set_epoch(1)
    assert sorted(ns(train)) == list(range(60))
    rest = ns(restored(train.repeat(3), after(train.repeat(3), 4)))
    assert len(rest) == 180 - 28
    assert sorted(rest[-60:]) == sorted(rest[-120:-60]) == list(range(60))


def test_an_iterator_goes_back_to_an_earlier_state(reader):
    iterator = iter(reader.shuffle().filter(bool).prefetch())
    next(iterator)
    state, rest = iterator.state_dict(), ns(iterator)
    iterator.load_state_dict(state)
    assert ns(iterator) == rest


_TAILS = {
    "rows": lambda part: part,
    "batch": lambda part: part.batch(3),
    "prefetch": lambda part: part.prefetch().batch(3),
    "repeat": lambda part: part.repeat(2).batch(3),
    "buffer": lambda part: part.shuffle(buffer=4).batch(2),
    "concat": lambda part: pr.concat([part, part]),
    "mix": lambda part: pr.mix([part, counting(30, 100)]),
}


@settings(max_examples=200)
@given(
    st.integers(0, 25),
    st.integers(2, 4),
    st.sampled_from(["uneven", "pad", "drop"]),
    st.sampled_from([numbers, counting]),
    st.sampled_from(sorted(_TAILS)),
    st.integers(0, 12),
)
def test_any_ranks_state_restores_every_rank(rows, ranks, remainder, source, tail, steps):
    parts = [_TAILS[tail](source(rows).shard(rank, ranks, remainder)) for rank in range(ranks)]
    states = [after(part, steps) for part in parts]
    must_fit = remainder != "uneven" or (source is numbers and tail in ("rows", "batch", "prefetch"))
    for rank, part in enumerate(parts):
        part.set_epoch(0)
        rest = plain(part, 200)[steps:]
        for other, state in enumerate(states):
            part.set_epoch(0)
            if must_fit or other == rank:
                assert plain(restored(part, state), 200) == rest
            else:
                with pytest.raises(UsageError, match=f"rank {other} of {ranks}.*rank {rank} of {ranks}"):
                    restored(part, state)


@settings(max_examples=120)
@given(
    st.integers(0, 60),
    st.lists(st.tuples(st.integers(1, 5), st.integers(0, 4)), min_size=1, max_size=3),
    st.integers(1, 5),
    st.integers(1, 4),
    st.sampled_from(["pad", "uneven", "stream"]),
)
def test_no_row_is_lost_or_repeated_when_the_number_of_ranks_changes(path, rows, stages, last, batch, kind):
    state, seen = None, []
    for ranks, steps in [*stages, (last, 100)]:
        states = []
        for rank in range(ranks):
            source = counting(rows).shuffle(buffer=7) if kind == "stream" else pr.open(path)[:rows].shuffle()
            part = source.shard(rank, ranks, "pad" if kind == "stream" else kind, mark="extra").batch(batch)
            iterator = iter(part) if state is None else restored(part, state)
            for one in itertools.islice(iterator, steps):
                seen += one["n"][~one["extra"]].tolist()
            states.append(saved(iterator))
        state = states[-1]
    assert sorted(seen) == list(range(rows))


def test_four_ranks_resume_on_three_with_the_same_random_numbers(reader):
    def part(rank, ranks):
        rows = reader.shuffle(5).map(lambda row: {**row, "noise": 0})
        return rows.shard(rank, ranks, "pad").random_map(noisy).repeat(2)

    before = [plain(part(rank, 4), 3) for rank in range(4)]
    rest = [plain(restored(part(rank, 3), after(part(2, 4), 3))) for rank in range(3)]
    steps = [*zip(*before, strict=True), *zip(*rest, strict=True)]
    assert [row for step in steps for row in step] == plain(part(0, 1), 200)


@pytest.mark.parametrize(
    "tail",
    [
        lambda part: part.filter(bool),
        lambda part: part.shuffle(buffer=4),
        lambda part: pr.concat([part, part]),
    ],
)
def test_a_state_that_cannot_fit_another_number_of_ranks_is_refused(reader, tail):
    state = after(tail(reader.shard(0, 4, "uneven")), 2)
    with pytest.raises(UsageError, match="fits other ranks"):
        restored(tail(reader.shard(0, 3, "uneven")), state)


def test_a_state_of_another_commit_is_refused(tmp_path):
    path = tmp_path / "growing.prec"
    state = after(write_numbers(path).shuffle(), 5)
    with pr.FileWriter.open_for_append(path) as writer:
        writer.write_raw_data([{"n": 60, "label": 0}])
    with pytest.raises(UsageError, match=r"other data.*version 1.*version 2"):
        restored(pr.open(path).shuffle(), state)
    assert len(list(restored(pr.open(path, version=1).shuffle(), state))) == 55
    with pytest.raises(UsageError, match="other data"):
        restored(write_numbers(tmp_path / "twin.prec").shuffle(), state)
    with pytest.raises(UsageError, match="other data"):
        restored(numbers(9, 1), after(numbers(9), 1))


def test_a_state_of_any_other_pipeline_is_refused(reader):
    pipelines = [
        *(reader, reader[1:], reader.select("n"), reader.where(label=1), reader.where(label=2)),
        *(reader.shuffle(1), reader.shuffle(2), reader.shuffle(1, block=2), reader.shuffle(1, buffer=2)),
        *(reader.batch(2), reader.batch(3), reader.batch(2, True), reader.repeat(2), reader.repeat()),
        *(reader.shard(0, 2), reader.shard(0, 2, "drop"), reader.map(dict), reader.filter(bool)),
        *(reader.random_map(noisy), reader.random_map(noisy, 1), reader.pack("n", 2), reader.pack("n", 3)),
        *(reader.sample("n"), reader.sample("label"), reader.balance("label")),
        *(pr.mix([reader]), pr.mix([reader], seed=1), pr.concat([reader]), pr.interleave([reader])),
    ]
    for one, other in itertools.permutations(pipelines, 2):
        with pytest.raises(UsageError, match=r"another pipeline: it was saved on open\(.*but this is open\("):
            restored(other, after(one, 0))


@pytest.mark.parametrize("source", [numbers(9), numbers(9).repeat(2), counting(9).shuffle(buffer=2)])
def test_a_malformed_state_is_refused_at_once_and_changes_nothing(source):
    good = after(source, 2)
    iterator = restored(source, good)
    bad = [(state, "not a state") for state in (None, [], json.dumps(good), {**good, "format": "x"})]
    bad += [({name: good[name] for name in good if name != left}, "not a state") for left in good]
    bad += [({**good, "position": one}, "damaged") for one in (-1, 10**9, "2", 2.5, [], [0, 0], {1}, None)]
    bad += [({**good, "epoch": 5}, "epoch"), ({"format": 2}, "later release")]
    for state, reason in bad:
        with pytest.raises(UsageError, match=reason):
            iterator.load_state_dict(state)
    whole = ns(source)
    assert ns(iterator) == whole[2:]


def test_a_checkpointer_may_turn_integers_into_numpy_ones():
    state = after(numbers(5), 2)
    state.update({name: np.int64(state[name]) for name in ("format", "epoch", "position")})
    assert ns(restored(numbers(5), state)) == [2, 3, 4]


def test_sources_taken_as_they_are_ready_resume_with_each_row_once():
    def both():
        return pr.interleave([numbers(20), counting(20, 20)], deterministic=False)

    iterator = iter(both().batch(3))
    first = ns(itertools.islice(iterator, 4))
    assert sorted(first + ns(restored(both().batch(3), saved(iterator)))) == list(range(40))
    with pytest.raises(UsageError, match="deterministic=True"):
        restored(both().shuffle(buffer=5), after(both().shuffle(buffer=5), 2))


@pytest.mark.parametrize(
    "tail",
    [
        lambda rows: rows.shuffle().batch(5),
        lambda rows: rows.shuffle(block=4).shard(1, 2).prefetch(),
        lambda rows: rows.filter(bool).batch(4),
        lambda rows: pr.concat([rows[:3], rows[3:].filter(bool)]),
    ],
)
def test_resuming_reads_nothing_that_it_skips(reader, tail):
    read = []

    def note(row):
        read.append(row["n"])
        return row

    iterator = iter(tail(reader.map(note)))
    plain(iterator, 6)
    state = saved(iterator)
    list(iterator)
    read.clear()
    assert ns(restored(tail(reader.map(note)), state)) == read
    assert 0 < len(read) < 60


def test_a_state_stays_small(reader):
    rows = numbers(20_000)
    big = pr.mix(
        [part.shuffle() for part in rows.split([0.05] * 20)] + [reader.where(label=1).select("n").repeat()]
    )
    for dataset in (big.shard(0, 2).batch(100), rows.filter(bool).shuffle(buffer=5000).batch(100)):
        assert len(json.dumps(after(dataset, 20))) < 700
