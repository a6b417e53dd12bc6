"""MindDataset's arguments, samplers and iterators, on both formats and without MindSpore."""

import datetime as dt
import json
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import pagerecord as pr
from mind_datasets import elements, epochs, hundred, ids, in_order, row, ten, unseeded, write, writer_class
from pagerecord.mindrecord import dataset as ds

__all__ = ["hundred", "ten", "unseeded", "writer_class"]

FIXTURES = Path(__file__).resolve().parents[2] / "shared" / "mindrecord" / "fixtures"
ALL = list(range(100))
PAD = {"padded_sample": {"id": -1}, "num_padded": 2}


def sampled(path, sampler):
    return ds.MindDataset(path, ["id", "label"], sampler=sampler)


def chained(parent, child):
    parent.add_child(child)
    return parent


def test_values_are_writable_arrays_of_the_schemas_types(ten):
    for at, found in enumerate(elements(ds.MindDataset(dataset_file=Path(ten), shuffle=False))):
        written = row(at)
        assert list(found) == sorted(written)
        assert all(type(one) is np.ndarray and one.flags.writeable for one in found.values())
        expected = {name: np.asarray(value) for name, value in written.items()}
        expected |= {"id": np.array(at, np.int32), "data": np.frombuffer(written["data"], np.uint8)}
        for name, array in expected.items():
            np.testing.assert_array_equal(found[name], array, strict=True)


def test_shapes_and_types_are_those_of_the_first_element(ten):
    dataset = in_order(ten, ["name", "x", "tokens", "data"])
    assert dataset.output_shapes() == [[], [2], [1], [1]]
    assert dataset.output_shapes(estimate=True) == [[], [2], [None], [None]]
    assert dataset.output_types() == [np.dtype("U"), np.float32, np.int32, np.uint8]
    assert (dataset.get_batch_size(), dataset.get_repeat_count()) == (1, 1)


def test_the_tuple_iterator_gives_lists_of_the_chosen_columns(ten):
    first = next(in_order(ten, ["id", "label", "x"]).create_tuple_iterator(["x", "label"], output_numpy=True))
    assert type(first) is list
    assert [one.tolist() for one in first] == [[0, 0.5], 2]


@pytest.mark.parametrize("shuffle", [None, True, ds.Shuffle.GLOBAL, ds.Shuffle.PARTIAL, ds.Shuffle.ADAPTIVE])
def test_every_epoch_and_iterator_has_a_new_order(hundred, shuffle):
    dataset = ds.MindDataset(hundred, shuffle=shuffle)
    orders = [*epochs(dataset), *epochs(dataset)]
    assert all(sorted(order) == ALL for order in orders)
    assert len(set(map(tuple, [ALL, *orders]))) == 5


def test_a_seed_makes_the_sequence_of_epochs_repeatable(hundred):
    def run(seed):
        ds.config.set_seed(seed)
        assert ds.config.get_seed() == seed
        return epochs(ds.MindDataset(hundred).shuffle(8))

    first, second = run(0)
    assert first != second
    assert run(0) == [first, second] != run(1)


@pytest.fixture(scope="module")
def files(writer_class, tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("files"), [range(20), range(0), range(20, 45), range(45, 75)]
    return [write(folder / f"part-{at}", run, writer_class) for at, run in enumerate(runs)]


def test_shuffling_files_keeps_the_order_within_each(files):
    a, b, c = ALL[:20], ALL[20:45], ALL[45:75]
    orders = set(map(tuple, epochs(ds.MindDataset(files, shuffle=ds.Shuffle.FILES), 30)))
    assert len(orders) > 1
    assert orders <= set(map(tuple, [a + b + c, a + c + b, b + a + c, b + c + a, c + a + b, c + b + a]))


def test_shuffling_within_files_keeps_their_order(files):
    first, second = epochs(ds.MindDataset(files, shuffle=ds.Shuffle.INFILE))
    for run in (slice(20), slice(20, 45), slice(45, 75)):
        assert sorted(first[run]) == sorted(second[run]) == ALL[run]
        assert ALL[run] != first[run] != second[run]


def test_patterns_tuples_and_folders_name_sets(files):
    folder = Path(files[0]).parent
    for source in (folder, f"{folder}/part-*", [f"{folder}/part-{{0..3}}"], tuple(files), map(Path, files)):
        assert ids(in_order(source)) == ALL[:75]


def test_a_list_of_mindrecord_files_reads_just_those_in_that_order(tmp_path):
    stem = write(tmp_path / "set", range(30), shard_num=3)
    first, second, third = (ids(in_order([f"{stem}{shard}"])) for shard in range(3))
    assert sorted(first + second + third) == ALL[:30]
    assert ids(in_order(f"{stem}1")) == first + second + third
    assert ids(in_order([f"{stem}2", f"{stem}0", f"{stem}2"])) == third + first + third


@pytest.mark.filterwarnings("error")
def test_a_list_with_some_shards_of_a_pagerecord_set_warns_that_all_are_read(tmp_path):
    stem = write(tmp_path / "set", range(30), pr.FileWriter, shard_num=3)
    with pytest.warns(RuntimeWarning, match="2 of the 3 shards") as caught:
        assert ids(ds.MindDataset([f"{stem}0", Path(f"{stem}2")], shuffle=False)) == ALL[:30]
    assert caught[0].filename == __file__
    for source in (f"{stem}1", [stem], [f"{stem}{shard}" for shard in range(3)]):
        assert ids(in_order(source)) == ALL[:30]


def test_num_samples_draws_without_replacement(hundred):
    first, second = epochs(ds.MindDataset(hundred, num_samples=60))
    assert len(set(first)) == len(set(second)) == len(first) == 60
    assert set(first) != set(second)
    assert sorted(ids(ds.MindDataset(hundred, num_samples=500))) == ALL


@pytest.mark.parametrize(
    ("options", "shards"),
    [
        ({}, [[0, 3, 6, 9], [1, 4, 7, 0], [2, 5, 8, 1]]),
        ({"num_samples": 2}, [[0, 3], [1, 4], [2, 5]]),
        (PAD, [[0, 3, 6, 9], [1, 4, 7, -1], [2, 5, 8, -1]]),
    ],
)
def test_shards_take_strided_positions(ten, options, shards):
    assert [ids(in_order(ten, num_shards=3, shard_id=shard, **options)) for shard in range(3)] == shards


def test_mindspores_variable_deals_shards_in_blocks(ten, monkeypatch):
    monkeypatch.setenv("MS_DEV_MINDRECORD_SHARD_BY_BLOCK", "true")
    shards = [ids(in_order(ten, num_shards=3, shard_id=shard)) for shard in range(3)]
    assert shards == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 1]]


@pytest.mark.parametrize("by_child", [False, True])
def test_shuffled_shards_share_one_permutation_without_a_seed(hundred, by_child):
    def shard(rank):
        if by_child:
            return sampled(hundred, chained(ds.DistributedSampler(4, rank, False), ds.RandomSampler()))
        return ds.MindDataset(hundred, num_shards=4, shard_id=rank)

    ranks = [epochs(shard(rank).shuffle(5)) for rank in range(4)]
    for epoch in zip(*ranks, strict=True):
        assert sorted(np.concatenate(epoch)) == ALL
    assert set(ranks[0][0]) != set(ranks[0][1])


def test_padding_takes_the_schemas_types_and_is_shuffled_in(hundred):
    sample = {"id": -1, "x": np.zeros(2), "tokens": [7, 8], "data": b"p\0", "name": "pad", "unused": 0}
    columns = ["id", "x", "tokens", "data", "name"]
    found = elements(ds.MindDataset(hundred, columns, padded_sample=sample, num_padded=20))
    pads = [one for one in found if one["id"] == -1]
    assert len(pads) == 20
    assert any(one["id"] != -1 for one in found[-20:])
    pads[0]["x"] += 1
    assert [one.tolist() for one in pads[1].values()] == [-1, [0, 0], [7, 8], [112, 0], "pad"]
    assert [one.dtype for one in pads[1].values()] == [np.int32, np.float32, np.int32, np.uint8, "U3"]


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ds.SequentialSampler(), ALL[:10]),
        (ds.SequentialSampler(8, 5), [8, 9]),
        (ds.SequentialSampler(10), []),
        (ds.SubsetSampler([7, 2, 7, 0], 3), [7, 2, 7]),
        (ds.SubsetSampler(np.array([4, 1])), [4, 1]),
        (ds.DistributedSampler(12, 11, False), [1]),
        (ds.DistributedSampler(3, 0, False, offset=1), [0, 1, 2]),
        (ds.DistributedSampler(3, 1, False, offset=1), [3, 4, 5, 6]),
        (chained(ds.DistributedSampler(2, 1, False), ds.SubsetSampler([9, 7, 5, 3, 1])), [7, 3, 9]),
        (chained(ds.SubsetSampler([1]), chained(ds.SequentialSampler(2), ds.SequentialSampler(4))), [7]),
    ],
)
def test_samplers_that_keep_order(ten, sampler, expected):
    assert ids(sampled(ten, sampler)) == expected


def test_drawing_with_replacement_gives_exactly_num_samples(ten):
    counts = np.bincount(ids(sampled(ten, ds.RandomSampler(True, 3000))))
    assert (counts.sum(), len(counts)) == (3000, 10)
    assert counts.min() > 200


def test_a_random_subset_has_a_new_order_each_epoch(hundred):
    chosen = [5, *range(0, 100, 5)]
    first, second = epochs(sampled(hundred, ds.SubsetRandomSampler(chosen)))
    assert sorted(first) == sorted(second) == sorted(chosen)
    assert first != second


def test_pk_sampler_gives_rows_of_each_class_in_the_order_of_their_text(hundred):
    dataset = sampled(hundred, ds.PKSampler(20))
    assert ids(dataset, "label") == [-1] * 20 + [10] * 20 + [2] * 20
    first, second = epochs(dataset)
    assert len(set(first)) == 60
    assert set(first) != set(second)


def test_pk_sampler_repeats_rows_of_small_classes_and_shuffles_whole_classes(hundred):
    sampler = chained(ds.PKSampler(4, shuffle=True), ds.SubsetSampler([0, 3, 1, 2]))
    orders = [
        [sorted(order[at : at + 4]) for at in (0, 4, 8)] for order in epochs(sampled(hundred, sampler), 30)
    ]
    assert all(sorted(order) == [[0, 0, 3, 3], [1] * 4, [2] * 4] for order in orders)
    assert any(order != orders[0] for order in orders)


def test_pk_sampler_needs_an_index_only_in_mindrecord_files(ten, writer_class):
    dataset = sampled(ten, ds.PKSampler(1, class_column="name"))
    if writer_class is pr.FileWriter:
        assert [at % 4 for at in ids(dataset)] == [0, 1, 2, 3]
    else:
        with pytest.raises(RuntimeError, match='"name" is not indexed'):
            len(dataset)


def test_later_changes_to_a_sampler_do_not_reach_the_data_set(ten):
    sampler = ds.SequentialSampler(8)
    dataset = sampled(ten, sampler)
    sampler.add_child(ds.SequentialSampler(1))
    assert ids(dataset) == [8, 9]


def test_indexing_follows_one_sampled_order(hundred):
    assert [one.tolist() for one in sampled(hundred, ds.SubsetSampler([9, 4]))[1]] == [4, 10]
    dataset = ds.MindDataset(hundred, ["id"])
    order = [int(dataset[at][0]) for at in ALL]
    assert sorted(order) == ALL != order
    copy = pickle.loads(pickle.dumps(dataset))
    assert [int(copy[at][0]) for at in ALL] == order
    ds.config.set_seed(3)
    dataset = ds.MindDataset(hundred, ["id"])
    assert [int(dataset[at][0]) for at in ALL] == ids(dataset)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"cache": object()}, NotImplementedError, "cache="),
        ({"columns_list": ["lable"]}, RuntimeError, 'did you mean "label"'),
        ({"columns_list": ["id", "id"]}, RuntimeError, "different"),
        ({"shuffle": "global"}, TypeError, "Shuffle"),
        ({"num_samples": -1}, ValueError, "num_samples"),
        ({"num_samples": 1, "shuffle": ds.Shuffle.FILES}, ValueError, "FILES"),
        ({"num_shards": 2}, RuntimeError, "need each other"),
        ({"shard_id": 0}, RuntimeError, "need each other"),
        ({"num_shards": 2, "shard_id": 2}, ValueError, "0 to 1"),
        ({"sampler": [1, 2]}, ValueError, "must be one of"),
        ({"sampler": ds.RandomSampler(), "shuffle": False}, RuntimeError, "takes the place"),
        ({"sampler": ds.SubsetSampler([10])}, RuntimeError, "index 10 is out of range"),
        ({"sampler": ds.SubsetRandomSampler([-1])}, RuntimeError, "index -1 is out of range"),
        ({"sampler": ds.SequentialSampler(11)}, ValueError, "past the end"),
        ({"sampler": ds.PKSampler(1, class_column="x")}, RuntimeError, "scalar"),
        ({"num_padded": 2}, RuntimeError, "need each other"),
        ({**PAD, "columns_list": None}, RuntimeError, "columns_list"),
        ({**PAD, "columns_list": ["x"]}, ValueError, "no value for the column 'x'"),
        ({**PAD, "padded_sample": {"id": 2**31}}, RuntimeError, "expected int32"),
        ({**PAD, "padded_sample": {"id": "1"}}, RuntimeError, "expected int32"),
        ({**PAD, "padded_sample": {"id": [1, 2]}}, RuntimeError, "expected int32"),
        ({**PAD, "num_shards": 7, "shard_id": 0}, RuntimeError, "num_padded=4 would"),
    ],
)
def test_wrong_arguments_raise_mindspores_class_and_ours(ten, options, error, text):
    with pytest.raises(error, match=text) as caught:
        len(ds.MindDataset(ten, **{"columns_list": ["id"], **options}))
    assert isinstance(caught.value, pr.PageRecordError)


def test_missing_empty_and_mismatched_lists_of_files(ten, tmp_path):
    with pytest.raises(ValueError, match="absent") as caught:
        ds.MindDataset(tmp_path / "absent")
    assert isinstance(caught.value, FileNotFoundError)
    with pytest.raises(RuntimeError, match="empty"):
        ds.MindDataset([])
    pr.write(tmp_path / "other", [{"id": "text"}])
    with pytest.raises(RuntimeError, match="other"):
        ds.MindDataset([ten, tmp_path / "other"])


def test_a_sampler_takes_one_child_and_never_itself():
    parent = chained(ds.RandomSampler(), ds.SequentialSampler())
    with pytest.raises(RuntimeError, match="already has a child"):
        parent.add_child(ds.SequentialSampler())
    with pytest.raises(ValueError, match="its own child"):
        parent.get_child().add_child(parent)


def test_damage_is_a_runtime_error_and_a_corruption_error(tmp_path):
    path = tmp_path / "set"
    pr.write(path, [{"data": b"marker" * 10}])
    path.write_bytes(path.read_bytes().replace(b"marker", b"Marker"))
    for dataset in (ds.MindDataset(path), ds.MindDataset(path).batch(1)):
        with pytest.raises(RuntimeError, match="checksum") as caught:
            elements(dataset)
        assert isinstance(caught.value, pr.CorruptionError)


def test_an_empty_set_has_no_elements_however_it_is_sampled(files):
    for sampler in (
        ds.RandomSampler(),
        ds.RandomSampler(True, 5),
        ds.DistributedSampler(2, 1),
        ds.PKSampler(2),
    ):
        dataset = sampled(files[1:2], sampler)
        assert ids(dataset) == ids(dataset.repeat().batch(2)) == dataset.output_shapes() == []


def test_nulls_json_and_times_can_be_padded_and_batched(tmp_path):
    rows = [
        {"day": dt.date(2024, 2, at + 1), "meta": {"a": [at]}, "n": at or None, "raw": b"x" * at or None}
        for at in range(3)
    ]
    pr.write(tmp_path / "set", rows)
    padding = {"padded_sample": {**rows[1], "n": 9}, "num_padded": 1}
    for columns in (["day", "n", "raw"], ["day", "meta", "n", "raw"]):
        first, second = elements(in_order(tmp_path / "set", columns, **padding).batch(2))
        assert (first["n"].tolist(), second["n"].tolist(), second["n"].dtype) == ([None, 1], [2, 9], np.int64)
        assert (first["raw"][0], first["raw"][1].tobytes()) == (None, b"x")
        assert second["day"].tolist() == [rows[2]["day"], rows[1]["day"]]
    assert first["meta"].tolist() == [{"a": [0]}, {"a": [1]}]
    (whole,) = elements(in_order(tmp_path / "set", ["n"]).skip(1).batch(2))
    assert (type(whole["n"]), whole["n"].tolist()) == (np.ndarray, [1, 2])


def test_memory_does_not_grow_with_the_set(tmp_path):
    pr.write(tmp_path / "set", {"id": np.arange(2_000_000, dtype=np.int32)})
    dataset = ds.MindDataset(tmp_path / "set", num_shards=2, shard_id=0)
    train, _ = ds.MindDataset(tmp_path / "set").split([0.5, 0.5])
    for one in (dataset, train):
        tracemalloc.start()
        try:
            count = sum(len(batch) for (batch,) in one.batch(500).create_tuple_iterator(None, 1, True))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert count == 1_000_000
        assert peak < 2_000_000


def test_arrays_need_no_mindspore_and_ranks_agree_across_processes(hundred):
    code = (
        "import sys; from pagerecord import MindDataset\n"
        "shard = MindDataset(sys.argv[1], 'id', num_shards=2, shard_id=1).batch(50)\n"
        "print(next(shard.create_tuple_iterator(output_numpy=True))[0].tolist())\n"
        "assert 'mindspore' not in sys.modules"
    )
    other = json.loads(subprocess.check_output([sys.executable, "-c", code, hundred]))
    assert sorted(other + ids(ds.MindDataset(hundred, num_shards=2, shard_id=0))) == ALL


@pytest.mark.skipif(not FIXTURES.is_dir(), reason="needs ../shared/mindrecord/fixtures beside the repository")
@pytest.mark.parametrize("listing", sorted(FIXTURES.glob("*/expected.json")), ids=lambda one: one.parent.name)
def test_sets_that_mindspore_wrote_give_their_rows_in_their_order(listing):
    expected = json.loads(listing.read_text(encoding="utf-8"))
    dataset = ds.MindDataset([listing.parent / name for name in expected["files"]], shuffle=False)
    assert (len(dataset), dataset.get_col_names()) == (expected["num_rows"], sorted(expected["schema"]))
    for found, batch, written in zip(
        elements(dataset), elements(dataset.batch(1)), expected["rows"], strict=True
    ):
        for name, value in written.items():
            np.testing.assert_array_equal(batch[name][0, ...], found[name], strict=True)
            if not isinstance(value, dict):
                with np.errstate(over="ignore"):
                    np.testing.assert_array_equal(found[name], np.array(value).astype(found[name].dtype))
            elif "hex" in value:
                assert found[name].tobytes().hex() == value["hex"]
            else:
                assert list(found[name].shape) == value.get("shape", [value.get("len")])
