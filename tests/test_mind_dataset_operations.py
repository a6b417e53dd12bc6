"""The operations of MindDataset, on both formats and without MindSpore."""

import itertools
import os
import pickle
import threading

import numpy as np
import pytest

import pagerecord as pr
from mind_datasets import elements, epochs, hundred, ids, in_order, row, ten, unseeded, writer_class
from pagerecord.mindrecord import dataset as ds
from pagerecord.mindrecord.loading.stored import Reading

__all__ = ["hundred", "ten", "unseeded", "writer_class"]

ALL = list(range(100))
FIXED = ["id", "name", "x"]


def same(value):
    return value


def plain(dataset):
    return [{name: one.tolist() for name, one in found.items()} for found in elements(dataset)]


def flat(lists):
    return list(itertools.chain.from_iterable(lists))


@pytest.mark.parametrize("prepare", [same, lambda dataset: dataset.map(same)], ids=["positions", "rows"])
@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda d: d.take(3), [0, 1, 2]),
        (lambda d: d.take(), ALL[:10]),
        (lambda d: d.take(20).skip(8), [8, 9]),
        (lambda d: d.skip(20), []),
        (lambda d: d.take(2).repeat(2).repeat(2), [0, 1] * 4),
        (lambda d: d.repeat().skip(18).take(13), [8, 9, *ALL[:10], 0]),
        (lambda d: d.batch(4), [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]),
        (lambda d: d.batch(4, True), [[0, 1, 2, 3], [4, 5, 6, 7]]),
        (lambda d: d.batch(11, True), []),
        (lambda d: d.take(3).repeat(2).batch(4), [[0, 1, 2, 0], [1, 2]]),
        (lambda d: d.take(3).batch(2).repeat(2), [[0, 1], [2], [0, 1], [2]]),
        (lambda d: d.take(6).batch(2).batch(2), [[[0, 1], [2, 3]], [[4, 5]]]),
        (lambda d: d.take(7).batch(lambda info: info.get_batch_num() + 1), [[0], [1, 2], [3, 4, 5], [6]]),
        (lambda d: d.take(5).batch(lambda info: info.get_batch_num() + 1, True), [[0], [1, 2]]),
        (lambda d: d.filter(lambda at: at % 4 == 1).batch(2), [[1, 5], [9]]),
        (lambda d: d.repeat().filter(lambda at: at > 7).take(3), [8, 9, 8]),
        (lambda d: (d.take(1) + d.skip(8)).concat([d.skip(10), d.take(1)]).batch(3), [[0, 8, 9], [0]]),
        (lambda d: d.apply(lambda one: one.skip(9)), [9]),
    ],
)
def test_operations_give_these_elements_and_report_their_number(ten, prepare, build, expected):
    assert ids(build(prepare(in_order(ten)))) == expected


def test_an_endless_repeat_reports_one_pass_and_goes_on(ten):
    dataset = in_order(ten).repeat().batch(4)
    assert (len(dataset), dataset.get_repeat_count(), dataset.get_batch_size()) == (3, -1, 4)
    batches = itertools.islice(dataset.create_tuple_iterator(output_numpy=True), 50)
    assert flat(batch.tolist() for (batch,) in batches) == ALL[:10] * 20


def test_each_repeat_and_each_input_of_concat_is_shuffled_anew(hundred):
    ds.config.set_seed(1)
    dataset = ds.MindDataset(hundred)
    for twice in (dataset.repeat(2), dataset + dataset):
        passes = [order[at : at + 100] for order in epochs(twice) for at in (0, 100)]
        assert all(sorted(one) == ALL for one in passes)
        assert len(set(map(tuple, passes))) == 4


def test_the_shuffle_buffer_slides(hundred):
    ds.config.set_seed(1)
    first, second = epochs(in_order(hundred).shuffle(10))
    assert sorted(first) == sorted(second) == ALL != first != second
    assert all(at < place + 10 for place, at in enumerate(first))
    assert epochs(in_order(hundred).map(same).shuffle(10)) == [first, second]
    assert sorted(ids(in_order(hundred).shuffle(1000))) == ALL


CHOICES = {
    "shuffled": lambda path: ds.MindDataset(path),
    "sharded": lambda path: ds.MindDataset(path, num_shards=3, shard_id=1),
    "by class": lambda path: ds.MindDataset(path, sampler=ds.PKSampler(9)),
    "split": lambda path: ds.MindDataset(path).split([70, 30])[0],
    "split later": lambda path: ds.MindDataset(path).skip(10).split([70, 20])[0],
    "chained": lambda path: ds.MindDataset(path).rename("x", "y").skip(7).shuffle(9).repeat(3).take(250),
}


@pytest.mark.parametrize("choice", CHOICES)
def test_batches_are_gathered_without_rows_and_equal_those_made_of_rows(hundred, choice, monkeypatch):
    ds.config.set_seed(5)
    dataset = CHOICES[choice](hundred)
    dataset = dataset.project([name for name in reversed(dataset.get_col_names()) if name != "tokens"])
    expected = elements(dataset.map(same).batch(8))
    monkeypatch.delattr(Reading, "rows")
    for found, wanted in zip(elements(dataset.batch(8)), expected, strict=True):
        assert list(map(bytes, found.pop("data"))) == list(map(bytes, wanted.pop("data")))
        for name, array in found.items():
            np.testing.assert_array_equal(array, wanted[name], strict=True)
            assert array.flags.writeable


def test_batches_span_long_passes_and_padding(tmp_path):
    pr.write(tmp_path / "set", {"id": np.arange(40_000)})
    dataset = in_order(tmp_path / "set", padded_sample={"id": -1}, num_padded=3).repeat(2).batch(700)
    batches = ids(dataset)
    assert set(map(len, batches[:-1])) == {700}
    assert flat(batches) == [*range(40_000), -1, -1, -1] * 2


@pytest.mark.parametrize("prepare", [same, lambda dataset: dataset.map(same)])
def test_batched_bytes_keep_their_lengths_and_trailing_zeros(hundred, prepare):
    (batch,) = elements(prepare(in_order(hundred, ["data"], num_samples=3)).batch(3))
    assert (batch["data"].dtype, batch["data"].shape) == (object, (3,))
    assert [one.tobytes() for one in batch["data"]] == [row(at)["data"] for at in range(3)]
    equal = ds.MindDataset(hundred, ["data"], sampler=ds.SubsetSampler([1, 6]))
    (batch,) = elements(prepare(equal).batch(2))
    np.testing.assert_array_equal(batch["data"], np.array([[97, 98, 0]] * 2, np.uint8), strict=True)


@pytest.mark.parametrize("prepare", [same, lambda dataset: dataset.map(same)])
@pytest.mark.parametrize(
    ("pad_info", "tokens", "x"),
    [
        ({}, [[0, 0, 0], [1, 2, 0], [2, 3, 4]], [2, 0.5]),
        ({"tokens": ([None], -1), "x": ([3], 9)}, [[0, -1, -1], [1, 2, -1], [2, 3, 4]], [2, 0.5, 9]),
        ({"tokens": ([2], 7), "id": None}, [[0, 7], [1, 2], [2, 3]], [2, 0.5]),
    ],
)
def test_padded_batch(ten, prepare, pad_info, tokens, x):
    dataset = prepare(in_order(ten, ["id", "tokens", "x"])).padded_batch(3, pad_info=pad_info)
    first = plain(dataset)[0]
    assert (first["id"], first["tokens"], first["x"][2]) == ([0, 1, 2], tokens, x)
    assert dataset.output_types() == [np.int32, np.int32, np.float32]


@pytest.mark.parametrize("prepare", [same, lambda dataset: dataset.map(same)])
def test_per_batch_map_gets_lists_and_the_batchs_place(ten, prepare):
    def lengths(tokens, data, info):
        assert (type(tokens), type(data), tokens[0].dtype) == (list, list, np.int32)
        return [len(one) for one in tokens], data, [(info.get_epoch_num(), info.get_batch_num())] * len(data)

    dataset = prepare(in_order(ten, ["id", "data", "tokens"])).batch(
        8, per_batch_map=lengths, input_columns=["tokens", "data"], output_columns=["n", "raw", "place"]
    )
    iterator = dataset.create_dict_iterator(output_numpy=True)
    last = [*iterator, *iterator][-1]
    assert list(last) == ["n", "raw", "place", "id"]
    assert [last[name].tolist() for name in ("n", "place", "id")] == [[3, 1], [[1, 1]] * 2, [8, 9]]
    assert list(map(bytes, last["raw"])) == [row(8)["data"], row(9)["data"]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((lambda at: at + 0.5,), {"id": 1.5, "name": "né", "x": [1, 0.5]}),
        ((lambda x: b"a\0", "x", "raw"), {"id": 1, "name": "né", "raw": [97, 0]}),
        ((lambda x, at: (at, x), ["x", "id"], ["p", "q"]), {"q": [1, 0.5], "name": "né", "p": 1}),
        ((tuple, "x", ["p", "q"]), {"p": 1, "q": 0.5, "id": 1, "name": "né"}),
        (([lambda at, x: (x, at), np.add], ["id", "x"], "sum"), {"sum": [2, 1.5], "name": "né"}),
    ],
)
def test_map_places_its_outputs(ten, arguments, expected):
    assert list(plain(in_order(ten, FIXED).map(*arguments))[1].items()) == list(expected.items())


def test_map_copies_results_and_may_change_its_input(ten):
    kept = np.zeros(2, np.float32)

    def reuse(x):
        x += 1
        kept[:] = x
        return kept

    assert ids(in_order(ten, ["x"]).map(reuse).batch(2), "x")[0] == [[1, 1.5], [2, 1.5]]


def test_map_with_workers_runs_on_threads_in_order(hundred):
    pair = threading.Barrier(2, timeout=30)

    def meet(at):
        pair.wait()
        return at

    assert ids(in_order(hundred).map(meet, num_parallel_workers=2)) == ALL


@pytest.mark.parametrize("workers", [None, 3])
def test_an_error_in_a_function_comes_in_its_place_and_ends_the_iterator(ten, workers):
    dataset = in_order(ten).map(lambda at: 6 // (2 - int(at)), num_parallel_workers=workers)
    iterator = dataset.create_tuple_iterator(output_numpy=True)
    assert [next(iterator), next(iterator)] == [[3], [6]]
    with pytest.raises(RuntimeError, match="ZeroDivisionError") as caught:
        next(iterator)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(RuntimeError, match="create a new one"):
        next(iterator)


@pytest.mark.parametrize("prepare", [same, lambda dataset: dataset.map(same)])
def test_project_and_rename(ten, prepare):
    dataset = prepare(in_order(ten, FIXED)).rename(["id", "x"], ["x", "id"]).project(["id", "x"])
    assert list(plain(dataset)[3].items()) == [("id", [3, 0.5]), ("x", 3)]


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ([3, 7], [3, 7]),
        ([0.75, 0.25], [8, 2]),
        ([0.33, 0.33, 0.34], [4, 3, 3]),
        ([0.15, 0.15, 0.7], [1, 2, 7]),
    ],
)
def test_an_unrandomized_split_gives_consecutive_ranges(ten, sizes, counts):
    for dataset in (in_order(ten), in_order(ten).filter(lambda at: True)):
        parts = [ids(part) for part in dataset.split(sizes, randomize=False)]
        assert (list(map(len, parts)), flat(parts)) == (counts, ALL[:10])


@pytest.mark.parametrize("randomize", [True, False])
@pytest.mark.parametrize(
    "prepare",
    [
        same,
        lambda d: d.map(same).project("id"),
        lambda d: d.shuffle(9),
        lambda d: d.take(100).map(same).skip(0),
    ],
)
def test_the_parts_of_a_shuffled_set_are_disjoint_in_every_epoch(hundred, prepare, randomize):
    train, rest = prepare(ds.MindDataset(hundred)).split([0.6, 0.4], randomize)
    parts = [epochs(part) for part in (train, *rest.split([10, 30], randomize))]
    assert all(set(first) == set(second) for first, second in parts)
    assert [len(first) for first, _ in parts] == [60, 10, 30]
    assert sorted(flat(first for first, _ in parts)) == ALL
    assert sorted(parts[0][0]) != ALL[:60]


def test_a_split_follows_the_seed_and_its_parts_are_shuffled_anew(hundred):
    def first_part(seed):
        ds.config.set_seed(seed)
        return ds.MindDataset(hundred).map(same).split([50, 50])[0]

    first, second = epochs(first_part(5489))
    assert first != second
    assert set(first) == set(ids(first_part(5489))) != set(ids(first_part(1)))
    part, _ = in_order(hundred).split([50, 50])
    assert [int(part[at][0]) for at in range(50)] == ids(part) != ALL[:50]


def test_a_pipeline_pickles(ten):
    dataset = in_order(ten, FIXED).map(np.negative).skip(6).batch(2)
    assert ids(pickle.loads(pickle.dumps(dataset))) == [[-6, -7], [-8, -9]]


def fickle_filter(dataset):
    calls = itertools.count()
    return dataset.filter(lambda *_: next(calls) < 15).split([5, 5])[0]


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda d: d.batch(0), ValueError, "batch_size"),
        (lambda d: d.batch(2, 1), TypeError, "drop_remainder"),
        (lambda d: d.batch(lambda info: 0), RuntimeError, "batch_size"),
        (lambda d: d.batch(2), RuntimeError, r'"tokens".*not \(1,\) and \(2,\)'),
        (lambda d: d.map(same).batch(2), RuntimeError, r'"tokens".*not \(1,\) and \(2,\)'),
        (lambda d: d.batch(2, input_columns="id"), ValueError, "per_batch_map"),
        (lambda d: d.batch(2, per_batch_map=same), ValueError, "must take 3 arguments"),
        (lambda d: d.batch(2, per_batch_map=lambda a, b, _: (a, a[:1])), RuntimeError, "number of rows"),
        (lambda d: d.batch(2, per_batch_map=lambda a, b, _: (a, 1)), RuntimeError, "list of rows"),
        (lambda d: d.padded_batch(2, pad_info={"tokens": ([2, 2], 0)}), RuntimeError, "rank 1"),
        (lambda d: d.padded_batch(2, pad_info={"tokens": ([4], 0.5)}), RuntimeError, "does not fit"),
        (lambda d: d.padded_batch(2, pad_info={"tokens": 4}), TypeError, "pad_info"),
        (lambda d: d.map(3), ValueError, "function"),
        (lambda d: d.map(same, "token"), RuntimeError, 'did you mean "tokens"'),
        (lambda d: d.map(same, "id", "tokens"), RuntimeError, "two columns"),
        (lambda d: d.map(lambda at: (at, at)), RuntimeError, "gave 2 values"),
        (lambda d: d.map(lambda at: None), RuntimeError, "not None"),
        (lambda d: d.map(lambda at: next(iter(()))), RuntimeError, "StopIteration"),
        (lambda d: d.map(same, cache=object()), NotImplementedError, "cache="),
        (lambda d: d.filter(same, "tokens"), RuntimeError, "one truth value"),
        (lambda d: d.shuffle(1), ValueError, "at least 2"),
        (lambda d: d.repeat(0), ValueError, "count"),
        (lambda d: d.take(0), ValueError, "count"),
        (lambda d: d.skip(-1), ValueError, "count"),
        (lambda d: d.project([]), ValueError, "one or more"),
        (lambda d: d.rename("id", "tokens"), RuntimeError, "two columns"),
        (lambda d: d.rename("id", ["a", "b"]), ValueError, "a new name for each"),
        (lambda d: d + d.project("id"), RuntimeError, "same columns"),
        (lambda d: d + d.map(float), RuntimeError, "int32 of rank 0, and then float64"),
        (lambda d: d + 1, TypeError, "concat"),
        (lambda d: d.split([5, 4]), RuntimeError, "add up to 9"),
        (lambda d: d.split([0.5, 0.4]), ValueError, "add up to 1"),
        (lambda d: d.split([5, 0.5]), ValueError, "all counts or all fractions"),
        (lambda d: d.split([0.01, 0.99]), RuntimeError, "empty"),
        (lambda d: d.repeat().split([5, 5]), RuntimeError, "endless"),
        (fickle_filter, RuntimeError, "changes from pass to pass"),
        (lambda d: d[-1], ValueError, "at least 0"),
        (lambda d: d[10], RuntimeError, "out of range"),
        (lambda d: d.save("unused", file_type="tfrecord"), ValueError, "file_type"),
    ],
)
def test_misuse_raises_mindspores_class_and_ours(ten, build, error, text):
    with pytest.raises(error, match=text) as caught:
        elements(build(in_order(ten, ["id", "tokens"])))
    assert isinstance(caught.value, pr.PageRecordError)


def test_a_shard_cannot_be_split(ten):
    with pytest.raises(RuntimeError, match="sharded"):
        in_order(ten, num_shards=2, shard_id=0).map(same).split([2, 3])


def test_save_keeps_rows_and_bytes(ten, tmp_path):
    dataset = ds.MindDataset(ten, shuffle=False).map(same, "data").skip(2)
    assert dataset.save(tmp_path / "out", num_files=2) is None
    assert sorted(os.listdir(tmp_path)) == ["out0", "out0.db", "out1", "out1.db"]
    assert plain(in_order(tmp_path / "out0", None)) == plain(dataset)
    assert ids(in_order([tmp_path / "out1"])) == [6, 7, 8, 9]
    saved = pr.open(tmp_path / "out0")
    assert (saved.description, sorted(saved.index_fields)) == ("mindrecord", ["id", "label", "name"])
    assert saved.schema["data"] == {"type": "bytes"}
    with pytest.raises(RuntimeError, match="exists"):
        dataset.save(tmp_path / "out", num_files=2)


def test_save_asks_a_filter_once_about_each_row(ten, tmp_path):
    calls = itertools.count()
    in_order(ten).filter(lambda at: next(calls) < 6).save(tmp_path / "out", num_files=2)
    assert (sorted(ids(in_order(tmp_path / "out0"))), next(calls)) == (ALL[:6], 10)


@pytest.mark.parametrize("shape", [(), (2, 3)])
@pytest.mark.parametrize(
    ("dtype", "stored"),
    [("bool", "int32"), ("uint8", "int32"), ("uint32", "int64"), ("uint64", "int64"), ("float16", "float32")],
)
def test_save_widens_types_that_the_format_lacks(ten, tmp_path, dtype, stored, shape):
    in_order(ten).map(lambda at: np.ones(shape, dtype)).save(tmp_path / "out")
    saved = pr.open(tmp_path / "out")
    assert saved.schema["id"] == {"type": stored, **({"shape": [-1, 3]} if shape else {})}
    assert np.array_equal(saved[9]["id"], np.ones(shape))


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (lambda d: d.project("name").batch(2), "arrays of strings or bytes"),
        (lambda d: d.project("data").batch(1), "arrays of strings or bytes"),
        (lambda d: d.map(lambda at: np.uint64(2**63 if at == 9 else 0)), "int64"),
        (lambda d: d.map(lambda at: 1 // (9 - int(at))), "ZeroDivisionError"),
        (lambda d: d.map(lambda at: 1j), "complex128"),
        (lambda d: d.repeat(), "endless"),
        (lambda d: d.skip(10), "empty"),
    ],
)
def test_a_failed_save_leaves_no_file(ten, tmp_path, build, text):
    with pytest.raises(RuntimeError, match=text):
        build(in_order(ten, ["id", "name", "data"])).save(tmp_path / "out")
    assert os.listdir(tmp_path) == []


def test_save_turns_slashes_in_names_into_underscores(tmp_path):
    pr.write(tmp_path / "a", {"image/label": [1, 2], "image_label": [3, 4]})
    both = pr.MindDataset(tmp_path / "a", shuffle=False)
    both.project("image/label").save(tmp_path / "b")
    assert list(pr.open(tmp_path / "b")) == [{"image_label": 1}, {"image_label": 2}]
    with pytest.raises(RuntimeError, match='two columns would be named "image_label"'):
        both.save(tmp_path / "c")
