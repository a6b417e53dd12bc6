"""Batches of values whose sizes differ."""

import pickle

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import exact

VALUES = [np.array([[1, 2]], np.int8), None, np.zeros((0, 2), np.int8), np.array([[3], [4]], np.int8)]


@pytest.fixture
def ragged(tmp_path):
    pr.write(tmp_path / "t", {"x": VALUES})
    return pr.open(tmp_path / "t").column("x")


def test_the_parts_describe_the_rows(ragged):
    assert (len(ragged), ragged.values.tolist(), ragged.offsets.tolist()) == (
        4,
        [1, 2, 3, 4],
        [0, 2, 2, 2, 4],
    )
    assert ragged.shapes[[0, 2, 3]].tolist() == [[1, 2], [0, 2], [2, 1]]
    assert ragged.mask.tolist() == [False, True, False, False]
    assert repr(ragged) == "<Ragged: 4 rows, 4 int8 values>"


def test_a_row_is_a_view(ragged):
    ragged[-1][1, 0] = 9
    assert ragged.values.tolist() == [1, 2, 3, 9]
    with pytest.raises(IndexError, match="row 4 is out of range"):
        ragged[4]


def test_it_survives_pickling(ragged):
    assert exact(list(pickle.loads(pickle.dumps(ragged)))) == exact(VALUES)


def test_padding_fills_the_ends_of_every_dimension(ragged):
    blank = [[-1, -1], [-1, -1]]
    assert ragged.padded(-1).tolist() == [[[1, 2], [-1, -1]], blank, blank, [[3, -1], [4, -1]]]
    assert exact(ragged.padded(shape=(2, 3))[0]) == exact(np.array([[1, 2, 0], [0, 0, 0]], np.int8))


@pytest.mark.parametrize(
    "options", [{"shape": (1, 2)}, {"shape": 4}, {"fill": 300}, {"fill": np.nan}], ids=str
)
def test_padding_neither_cuts_rows_nor_changes_the_fill(ragged, options):
    with pytest.raises(ValueError, match="does not fit"):
        ragged.padded(**options)


def test_bytes_are_vectors(tmp_path):
    pr.write(tmp_path / "t", {"x": [b"ab", b"", b"c"]})
    reader = pr.open(tmp_path / "t")
    assert reader.column("x").padded().tolist() == [[97, 98], [0, 0], [99, 0]]
    assert reader.take([])["x"].padded().shape == (0, 0)
