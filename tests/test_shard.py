"""Ranks and workers divide the rows, and no rank waits for another."""

import itertools
import math
import os
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import counting, ns, numbers, write_numbers

_rows = st.integers(0, 60) | st.integers(0, 5)
_remainders = st.sampled_from(["pad", "drop", "uneven"])


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return write_numbers(tmp_path_factory.mktemp("shard") / "numbers.prec", shard_num=3)


def loaded(dataset, workers):
    """The elements as a DataLoader delivers them: from each worker in turn."""
    parts = [pr.DataIterator(dataset._node, 0, worker, workers) for worker in range(workers)]
    return [one for turn in itertools.zip_longest(*parts) for one in turn if one is not None]


_SOURCES = {
    "slice": lambda reader, rows: reader[:rows],
    "whole": lambda reader, rows: reader.shuffle(rows),
    "where": lambda reader, rows: reader.where("n < ? AND label != 1", rows).shuffle(),
    "mapped": lambda reader, rows: numbers(rows).shuffle(block=4).map(dict),
}


@settings(max_examples=200)
@given(
    st.sampled_from(sorted(_SOURCES)),
    _rows,
    st.integers(1, 7),
    st.integers(1, 4),
    st.integers(1, 9),
    _remainders,
    st.booleans(),
)
def test_ranks_take_strided_rows_in_len_steps(reader, kind, rows, ranks, workers, batch, remainder, drop):
    source = _SOURCES[kind](reader, rows)
    order = ns(source)
    turns = {"pad": math.ceil, "drop": math.floor, "uneven": float}[remainder](len(order) / ranks)
    places = range(round(turns * ranks))
    lengths = set()
    for rank in range(ranks):
        part = source.shard(rank, ranks, remainder, mark="extra").batch(batch, drop)
        batches, mine = loaded(part, workers), places[rank::ranks]
        mine = mine[: len(mine) // batch * batch] if drop else mine
        assert len(batches) == len(part) == math.ceil(len(mine) / batch)
        assert ns(batches) == [order[place % len(order)] for place in mine]
        assert [mark for one in batches for mark in one["extra"]] == [place >= len(order) for place in mine]
        assert all(one["extra"].dtype == bool for one in batches)
        lengths.add(len(part))
    assert len(lengths) == 1 or remainder == "uneven"


@settings(max_examples=120)
@given(_rows, st.integers(1, 5), st.integers(1, 3), st.integers(1, 5), _remainders)
def test_the_ranks_of_a_stream_take_the_same_steps_too(rows, ranks, workers, batch, remainder):
    source = counting(rows).shuffle(buffer=8)
    parts = [
        loaded(source.shard(rank, ranks, remainder, mark="extra").batch(batch), workers)
        for rank in range(ranks)
    ]
    real = [n for part in parts for one in part for n in one["n"][~one["extra"]].tolist()]
    assert len(set(real)) == len(real)
    assert rows - len(real) <= (workers * (ranks - 1) if remainder == "drop" else 0)
    assert remainder == "uneven" or len({len(part) for part in parts}) == 1


def test_one_row_pads_every_rank():
    rows = [list(numbers(1).shard(rank, 3, mark="extra")) for rank in range(3)]
    assert rows == [[{"n": 0, "extra": rank > 0}] for rank in range(3)]


def test_whole_batches_can_be_sharded(reader):
    assert [ns(reader[:5].batch(2).shard(rank, 2)) for rank in range(2)] == [[0, 1, 4], [2, 3, 0, 1]]


def test_an_endless_data_set_is_sharded_across_its_epochs():
    assert ns(numbers(3).repeat().shard(1, 2)[:5]) == [1, 0, 2, 1, 0]


@pytest.mark.parametrize("remainder", ["pad", "drop"])
def test_filter_is_refused_on_either_side_of_an_equal_shard(reader, remainder):
    with pytest.raises(UsageError, match=r"hang.*where\(\)"):
        reader.shard(0, 2, remainder).map(dict).filter(bool)
    with pytest.raises(UsageError, match=r"hang.*where\(\)"):
        reader.filter(bool).map(dict).shard(0, 2, remainder)
    assert ns(reader[:9].shard(0, 2, "uneven").filter(lambda row: row["label"])) == [2, 4, 8]


def test_pack_is_refused_where_ranks_would_differ():
    rows = pr.from_arrays({"n": [np.full(size, size) for size in range(1, 12)]})
    with pytest.raises(UsageError, match=r"hang.*shard\(\) after pack\(\)"):
        rows.shard(0, 2).pack("n", 4)
    assert [len(list(rows.pack("n", 4).shard(rank, 3))) for rank in range(3)] == [6, 6, 6]
    assert ns(itertools.islice(rows.shard(0, 2).repeat().pack("n", 4), 1)) == [1, 3, 3, 3]


def test_an_order_that_differs_between_ranks_cannot_be_sharded(reader):
    with pytest.raises(UsageError, match="shard each input"):
        pr.interleave([reader, reader], deterministic=False).shard(0, 2, "uneven")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"rank": 1}, UsageError, "both rank and world_size"),
        ({"rank": 2, "world_size": 2}, UsageError, "rank must be 0 to 1"),
        ({"rank": 0, "world_size": 0}, UsageError, "world_size must be"),
        ({"rank": "0", "world_size": 2}, ArgumentTypeError, "rank must be an integer"),
        ({"rank": 0, "world_size": 2, "remainder": "wrap"}, UsageError, '"pad", "drop" or "uneven"'),
        ({"rank": 0, "world_size": 2, "mark": True}, UsageError, "name of a new field"),
    ],
)
def test_a_bad_argument_is_refused_at_once(reader, arguments, error, message):
    with pytest.raises(error, match=message):
        reader.shard(**arguments)


def test_a_mark_never_replaces_a_field(reader):
    with pytest.raises(UsageError, match='without a field "label"'):
        next(iter(reader.shard(0, 2, mark="label").batch(2)))


@pytest.fixture
def launch(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("RANK", "WORLD_SIZE", "OMPI_", "PMI_", "SLURM_")):
            monkeypatch.delenv(name)

    def first_rows(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return ns(numbers(20).shard()[:2])

    return first_rows


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, [0, 1]),
        ({"RANK": "2", "WORLD_SIZE": "4"}, [2, 6]),
        ({"RANK_ID": "1", "RANK_SIZE": "8"}, [1, 9]),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"}, [1, 3]),
        ({"PMI_RANK": "0", "PMI_SIZE": "3"}, [0, 3]),
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}, [3, 7]),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, [0, 1]),
        ({"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "RANK": "5", "WORLD_SIZE": "8"}, [5, 13]),
    ],
)
def test_the_rank_is_the_launchers(launch, variables, expected):
    assert launch(**variables) == expected


@pytest.mark.parametrize(
    "variables",
    [{"WORLD_SIZE": "4"}, {"RANK": "1"}, {"RANK": "4", "WORLD_SIZE": "4"}, {"RANK": "x", "WORLD_SIZE": "2"}],
)
def test_half_a_rank_is_not_guessed_at(launch, variables):
    with pytest.raises(UsageError, match="pass rank and world_size"):
        launch(**variables)


def test_a_process_group_comes_before_the_variables(launch, monkeypatch):
    group = types.SimpleNamespace(
        is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: 1, get_world_size=lambda: 5
    )
    monkeypatch.setitem(sys.modules, "torch.distributed", group)
    assert launch(RANK="0", WORLD_SIZE="2") == [1, 6]
