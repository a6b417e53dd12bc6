"""Sequences of any length in rows of one length."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import plain, restored, saved


def sequences(*lists):
    return pr.from_generator([{"tokens": one} for one in lists])


def model(lists, length, split):
    rows = [[]]
    for number, tokens in enumerate(lists):
        if not split and len(rows[-1]) + len(tokens) > length:
            rows.append([])
        for token in tokens:
            if len(rows[-1]) == length:
                rows.append([])
            rows[-1].append((number, token))
    for row in filter(None, rows):
        pieces = [list(piece) for _, piece in itertools.groupby(row, lambda pair: pair[0])]
        gap = length - len(row)
        yield {
            "tokens": [token for _, token in row] + [-1] * gap,
            "segment_ids": [at for at, piece in enumerate(pieces, 1) for _ in piece] + [0] * gap,
            "positions": [at for piece in pieces for at in range(len(piece))] + [0] * gap,
        }


@settings(max_examples=150)
@given(st.lists(st.integers(0, 20), max_size=12), st.integers(1, 9), st.booleans(), st.integers(0, 9))
def test_the_rows_are_those_of_a_simple_model_also_after_a_resume(sizes, length, split, steps):
    tokens = itertools.count()
    lists = [list(itertools.islice(tokens, size if split else size % (length + 1))) for size in sizes]
    packed = sequences(*lists).pack("tokens", length, pad=-1, split=split)
    iterator = iter(packed)
    first = plain(iterator, steps)
    assert first + plain(restored(packed, saved(iterator)), None) == list(model(lists, length, split))


def test_stored_fields_are_cut_alike_and_keep_their_types(tmp_path):
    tokens = [np.arange(size, dtype=np.uint16) for size in (3, 4)]
    columns = {"tokens": tokens, "loss": [one.astype(np.float32) for one in tokens], "other": [1, 2]}
    pr.write(tmp_path / "text.prec", columns)
    (batch,) = pr.open(tmp_path / "text.prec").pack(["tokens", "loss"], 4, pad={"loss": -1}).batch(2)
    assert batch["tokens"].tolist() == [[0, 1, 2, 0], [1, 2, 3, 0]]
    assert batch["loss"].tolist() == [[0, 1, 2, 0], [1, 2, 3, -1]]
    assert [column.dtype.name for column in batch.values()] == ["uint16", "float32", "int32", "int32"]


def test_each_piece_of_a_long_sequence_gets_its_own_random_numbers():
    drawn = list(sequences(range(21), range(9)).pack("tokens", 2).random_map(lambda row, rng: rng.random()))
    assert len(set(drawn)) == 15


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"other": [1]}, 'id 1 has no field "tokens"'),
        ({"tokens": [[1]]}, "id 1: pack takes vectors"),
        ({"tokens": [[1], [1, 2]]}, "id 1: pack takes vectors"),
        ({"tokens": "text"}, "id 1: pack takes vectors"),
        ({"tokens": [1, 2, 3]}, "id 1 has 3 tokens.*split=True"),
    ],
)
def test_a_row_that_cannot_be_packed_is_named(row, message):
    with pytest.raises(UsageError, match=message):
        list(pr.from_generator([{"tokens": [1]}, row]).pack("tokens", 2, split=False))


@pytest.mark.parametrize(
    ("fields", "length", "pad", "error", "message"),
    [
        ([], 4, 0, ArgumentTypeError, "name of a field"),
        ([["tokens"]], 4, 0, ArgumentTypeError, "name of a field"),
        ("positions", 4, 0, UsageError, "itself"),
        ("tokens", 0, 0, UsageError, "length"),
        ("tokens", 4, "<pad>", ArgumentTypeError, "pad is a number"),
        ("tokens", 4, {"token": 1}, UsageError, 'did you mean "tokens"'),
    ],
)
def test_a_bad_argument_is_refused_at_once(fields, length, pad, error, message):
    with pytest.raises(error, match=message):
        sequences([1]).pack(fields, length, pad=pad)


def test_a_generator_may_fill_one_buffer_again_and_again():
    def rows():
        buffer = np.zeros(2, int)
        for buffer[:] in range(2):
            yield {"tokens": buffer}

    assert plain(pr.from_generator(rows).pack("tokens", 4))[0]["tokens"] == [0, 0, 1, 1]
