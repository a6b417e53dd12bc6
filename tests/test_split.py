"""A row's part depends on its id or its group, and on nothing else."""

import datetime
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pagerecord as pr
from pagerecord.errors import ArgumentTypeError, UsageError
from pipelines import ns, numbers, write_numbers

_GROUPS = {
    "int": lambda group: group - 9,
    "float": lambda group: group / 4 if group else float("nan"),
    "text": lambda group: f"patient {group}",
    "bytes": lambda group: bytes(group),
    "nullable": lambda group: group or None,
    "date": lambda group: datetime.date(2020, 1, group + 1),
    "json": lambda group: {"id": group},
    "vector": lambda group: np.array([group, 1]),
    "ragged": lambda group: np.arange(group),
}
_COLUMNS = {"n": list(range(120)), **{name: [of(n % 30) for n in range(120)] for name, of in _GROUPS.items()}}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("split") / "groups.prec"
    pr.write(path, _COLUMNS, shard_num=2)
    return path


def parts(dataset, fractions=(0.5, 0.3, 0.2), **options):
    return [ns(part) for part in dataset.split(fractions, **options)]


@pytest.mark.filterwarnings("ignore:part .* of the split is empty")
@given(st.integers(0, 200), st.lists(st.integers(0, 9), min_size=1).filter(any), st.integers(0, 2**64 - 1))
def test_each_row_is_in_one_part_in_its_order(rows, weights, seed):
    found = parts(numbers(rows), [weight / sum(weights) for weight in weights], seed=seed)
    assert sorted(n for part in found for n in part) == list(range(rows))
    assert all(part == sorted(part) for part in found)
    assert all(weight or not part for weight, part in zip(weights, found, strict=True))


def test_the_sizes_follow_the_fractions():
    sizes = [len(part) / 200_000 for part in numbers(200_000).split([0.7, 0.2, 0.1])]
    assert sizes == pytest.approx([0.7, 0.2, 0.1], abs=0.005)


@pytest.mark.parametrize("by", _GROUPS)
def test_groups_stay_whole_on_disk_and_in_memory(path, by):
    found = parts(pr.open(path), by=by)
    assert all(len(part) == 4 * len({n % 30 for n in part}) > 0 for part in found)
    assert found == parts(pr.from_arrays(_COLUMNS), by=by)
    assert found != parts(pr.open(path), by=by, seed=1)


def test_a_group_has_the_same_part_whatever_its_type_of_number():
    found = [parts(pr.from_arrays({"n": np.arange(90, dtype=kind)}), by="n") for kind in "bHqfd"]
    assert found == [found[0]] * 5


def test_the_parts_are_the_same_in_another_process(path):
    script = (
        "import json, sys, pagerecord as pr; rows = pr.open(sys.argv[1])\n"
        "print(json.dumps([[part.row_ids.tolist() for part in rows.split([.5, .3, .2], by)]"
        " for by in [None, *rows.schema]]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, path], env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    assert json.loads(output) == [parts(pr.open(path), by=by) for by in [None, *_COLUMNS]]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (None, [1, 2, 4, 5, 8, 9, 10, 12, 14, 15]),
        ("int", [2, 3, 4, 5, 7, 8, 10, 11, 13, 14]),
        ("float", [0, 1, 4, 5, 7, 8, 9, 11, 14, 15]),
        ("text", [3, 5, 6, 7, 9, 10, 11, 15]),
        ("bytes", [3, 4, 5, 7, 11, 13, 15]),
        ("nullable", [0, 1, 2, 4, 5, 8, 9, 10, 12, 14, 15]),
        ("date", [0, 4, 5, 9, 10, 12, 13]),
        ("json", [7, 8, 9, 12, 13, 14, 15]),
        ("vector", [0, 1, 3, 4, 7, 10, 11, 15]),
        ("ragged", [2, 3, 11, 13]),
    ],
)
def test_the_parts_are_the_same_in_every_release(path, by, expected):
    assert parts(pr.open(path)[:16], [0.5, 0.5], by=by)[0] == expected


@pytest.mark.parametrize("by", [None, "n"])
def test_rows_keep_their_parts_after_an_append_also_in_joined_sets(tmp_path, by):
    paths = [tmp_path / "a.prec", tmp_path / "b.prec"]
    alone = [parts(write_numbers(one, 40, 100 * at), by=by) for at, one in enumerate(paths)]
    before = parts(pr.open(paths), by=by)
    assert before == [a + b for a, b in zip(*alone, strict=True)]
    with pr.FileWriter.open_for_append(paths[0]) as writer:
        writer.write_raw_data({"n": n, "label": 0} for n in range(1000, 1013))
    assert [[n for n in part if n < 1000] for part in parts(pr.open(paths), by=by)] == before


def test_a_view_is_split_as_its_set_is_and_its_parts_are_views(path):
    rows = pr.open(path)
    expected = [ns(part.where("n % 7 = 1")) for part in rows.split([0.5, 0.3, 0.2])]
    assert parts(rows.where("n % 7 = 1")) == expected
    assert parts(rows[1::7][::-1]) == [part[::-1] for part in expected]


@pytest.mark.parametrize("by", [None, "n"])
def test_a_part_can_be_split_again(path, by):
    for rows in numbers(5000), pr.open(path):
        part = pickle.loads(pickle.dumps(rows.split([0.8, 0.2], by)[0][:]))
        assert len(part.split([0.8, 0.2], by)[1]) / len(part) == pytest.approx(0.2, abs=0.05)


def test_a_part_that_was_saved_is_split_again_only_with_another_seed():
    saved = pr.from_arrays({"n": ns(numbers(5000).split([0.8, 0.2], "n")[0])})
    with pytest.raises(UsageError, match=r"earlier split with seed=0.*another seed"):
        saved.split([0.8, 0.2], "n")
    assert len(saved.split([0.8, 0.2], "n", seed=1)[1]) / len(saved) == pytest.approx(0.2, abs=0.04)


def test_an_empty_part_warns():
    with pytest.warns(UserWarning, match="of the split is empty"):
        pr.from_arrays({"site": [1] * 100}).split([0.5, 0.5], "site")


def test_many_rows_in_few_groups_are_not_taken_for_a_part():
    rows = pr.from_arrays({"site": np.arange(9000) % 3})
    assert sum(map(len, rows.split([0.5, 0.5], "site"))) == 9000


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda rows: rows.split([80, 20]), UsageError, "add up to 1"),
        (lambda rows: rows.split([1.5, -0.5]), UsageError, "at least 0"),
        (lambda rows: rows.split(0.8), ArgumentTypeError, "a number for each part"),
        (lambda rows: rows.split([1], seed=-1), UsageError, "seed"),
        (lambda rows: rows.split([1], by="N2"), pr.SchemaError, "N2"),
        (lambda rows: rows.split([1], by=["n"]), pr.PageRecordError, "n"),
        (lambda rows: rows.shuffle().split([1]), UsageError, r"before shuffle\(\)"),
    ],
)
def test_a_bad_argument_is_refused_at_once(act, error, message):
    with pytest.raises(error, match=message):
        act(numbers(5))
