"""The core serves `ds[i]`, and a reader is still an ordinary Python sequence and class."""

import bisect
import copy
import operator
import pickle

import numpy as np
import pytest

import pagerecord as pr


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("access") / "t.prec"
    pr.write(path, {"n": np.arange(20), "odd": np.arange(20) % 2})
    return path


VIEWS = [
    (lambda ds: ds, range(20)),
    (lambda ds: ds[17:2:-3], range(17, 2, -3)),
    (lambda ds: ds.where(odd=1), range(1, 20, 2)),
    (lambda ds: ds.where(odd=1)[::-2].select("n"), range(19, 0, -4)),
]
each_view = pytest.mark.parametrize(("make", "ids"), VIEWS)


@each_view
@pytest.mark.parametrize("kind", [int, np.int64, np.longlong, np.int32, np.int8, np.array])
def test_positions_of_any_integer_type_from_either_end(path, make, ids, kind):
    view = make(pr.open(path))
    assert [view[kind(at)]["n"] for at in range(-len(ids), len(ids))] == [*ids, *ids]
    for at in (len(ids), -len(ids) - 1):
        with pytest.raises(IndexError):
            view[kind(at)]


def test_other_keys(path):
    ds = pr.open(path)
    assert [ds[key]["n"] for key in (False, True, np.uint64(3), np.uint8(4))] == [0, 1, 3, 4]
    for key in (2**63, 2**64, 2**64 + 1, -(2**63), -(2**64), np.int64(-(2**63)), np.uint64(2**64 - 1)):
        with pytest.raises(IndexError):
            ds[key]
    for key in (1.0, None, (1,), (1, 2), ()):
        with pytest.raises(TypeError):
            ds[key]


@each_view
def test_a_reader_is_a_sequence_to_code_in_c(path, make, ids):
    view = make(pr.open(path))
    assert [row["n"] for row in reversed(view)] == list(ids)[::-1]
    assert [row["n"] for row in np.array(view, object)] == list(ids)
    assert bisect.bisect(pr.open(path), 6, key=operator.itemgetter("n")) == 7


def test_a_closed_reader_and_its_views_give_no_row(path):
    with pr.open(path) as ds:
        view = ds[2:]
    for one in (ds, view):
        with pytest.raises(pr.PageRecordError, match="closed"):
            one[0]


class Doubled(pr.Reader):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)["n"]


class Named(pr.Reader):
    def __init__(self, path, name):
        super().__init__(path)
        self.name = name


def test_subclasses(path):
    assert [Doubled(path)[at] for at in (3, -1)] == [6, 38]
    assert pickle.loads(pickle.dumps(Doubled(path)))[4] == 8
    named = Named(path, "mine")
    assert (named.name, named[3]["n"], len(list(named))) == ("mine", 3, 20)
    assert type(copy.copy(named)) is Named


@each_view
def test_pickles_and_copies(path, make, ids):
    view = make(pr.open(path))
    pickled = [pickle.loads(pickle.dumps(view, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
    for twin in (*pickled, copy.copy(view), copy.deepcopy(view)):
        assert [twin[at]["n"] for at in range(len(twin))] == [row["n"] for row in twin] == list(ids)
