"""The same calls on MindSpore's MindDataset and on ours, over files that MindSpore wrote."""

import io
import types

import numpy as np
import pytest

import pagerecord as pr
from mind_datasets import epochs, ids, in_order, unseeded, write
from pagerecord.mindrecord import dataset as ours

__all__ = ["unseeded"]

pytestmark = pytest.mark.full

PAD = {"padded_sample": {"id": -1, "x": np.zeros(2), "name": "pad"}, "num_padded": 2}


@pytest.fixture(scope="module")
def ms(peer):
    return peer("mindspore")


@pytest.fixture(scope="module")
def theirs(peer):
    return peer("mindspore.dataset")


@pytest.fixture(scope="module")
def files(peer, tmp_path_factory):
    folder, writer_class = tmp_path_factory.mktemp("theirs"), peer("mindspore.mindrecord").FileWriter
    stem = write(folder / "three", range(30), writer_class, shard_num=3)
    return types.SimpleNamespace(
        ten=write(folder / "ten", range(10), writer_class), shards=[f"{stem}{at}" for at in range(3)]
    )


class Calls:
    """Short ways to make the data sets of one of the two modules."""

    def __init__(self, module, files):
        self.ds, self.files = module, files

    def __call__(self, columns=("id", "name", "x"), source=None, **options):
        options = options if "sampler" in options else {"shuffle": False, **options}
        source = self.files.ten if source is None else source
        return self.ds.MindDataset(source, columns and list(columns), num_parallel_workers=1, **options)

    def by(self, name, *arguments, child=None, **options):
        sampler = getattr(self.ds, name)(*arguments, **options)
        if child:
            sampler.add_child(getattr(self.ds, child[0])(*child[1:]))
        return self(sampler=sampler)


def described(value):
    if hasattr(value, "get_dataset_size"):
        return {
            "size": value.get_dataset_size(),
            "columns": value.get_col_names(),
            "shapes": value.output_shapes(),
            "types": value.output_types(),
            "counts": (value.get_batch_size(), value.get_repeat_count()),
            "elements": described(list(value.create_dict_iterator(num_epochs=1, output_numpy=True))),
        }
    if isinstance(value, dict):
        return [(name, described(one)) for name, one in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [described(one) for one in value]
    if hasattr(value, "asnumpy"):
        return "tensor", described(value.asnumpy())
    return (value.dtype, value.shape, value.tolist()) if isinstance(value, np.ndarray) else value


def outcome(call, calls):
    try:
        return described(eval(call, {"D": calls, "ds": calls.ds, "np": np, "PAD": PAD, **vars(calls.files)}))
    except (RuntimeError, TypeError, ValueError) as error:
        return error


RESULTS = """
D(["tokens", "label", "id"])
D(None).get_col_names(), D([]).get_col_names()
D(source=shards[1])
D(source=[shards[2], shards[0]])
D(shuffle=ds.Shuffle.FALSE, num_samples=3), D(num_samples=0), D(num_samples=30)
[D(num_shards=3, shard_id=at) for at in range(3)]
D(num_shards=3, shard_id=1, num_samples=2), D(num_shards=12, shard_id=11)
D(**PAD), D(num_shards=3, shard_id=2, **PAD).batch(4)
D(sampler=ds.DistributedSampler(3, 1, False), **PAD)
D.by("SequentialSampler", 8, 5), D.by("SequentialSampler", 2, 3)
D.by("SubsetSampler", [7, 2, 7, 0], 3)
D.by("DistributedSampler", 4, 3, False, 2)
D.by("DistributedSampler", 2, 1, False, child=("SubsetSampler", [9, 7, 5, 3, 1]))
D.by("SequentialSampler", 1, 2, child=("DistributedSampler", 2, 1, False))
[[one[0] for one in D.by("DistributedSampler", 4, at, False, offset=3)] for at in range(4)]
len(D.by("RandomSampler", True, 25)), len(D.by("RandomSampler", False, 25)), len(D.by("PKSampler", 5))
sorted(int(one[0]) for one in D(shuffle=None, source=shards[0]))
sorted(int(one[0]) for one in D.by("SubsetRandomSampler", [3, 3, 8, 1, 2], 3))
list(D()), list(D().batch(4).create_dict_iterator(1))
list(D().create_tuple_iterator(["x", "id"], 1, True))
D()[3], D.by("SubsetSampler", [7, 2])[1]
D().batch(4), D().batch(4, True), D(["id"]).batch(2).batch(2)
D(["id"]).batch(lambda info: info.get_batch_num() + 1)
D().batch(4, input_columns=["x"], per_batch_map=lambda x, info: ([one * info.get_batch_num() for one in x],))
D(["id", "x"]).batch(4, input_columns=["x"], output_columns=["p", "q"], per_batch_map=lambda x, info: (x, x))
D(["id", "x"]).batch(4, per_batch_map=lambda at, x, info: (x, at))
D(["id", "tokens"]).padded_batch(3, pad_info={}), D(["tokens"]).padded_batch(3, pad_info={"tokens": ([2], 7)})
D().map(lambda at: 1.5), D().map(lambda x: [1, 2], "x", "y"), D().map(lambda at: "text")
D().map(lambda x, at: (at, x), ["x", "id"], ["p", "q"])
D().map(lambda x: (x[0], x[1]), "x", ["p", "q"])
D().map([lambda at, x: (x, at), lambda x, at: x * 2], ["id", "x"], ["sum"])
D().map(ds.transforms.OneHot(10), "id", num_parallel_workers=2)
D().repeat(2).batch(8), D().batch(8).repeat(2).repeat(3)
len(D().repeat()), D().repeat().get_repeat_count(), len(D().repeat().batch(3))
D().take(3), D().take(), D().take(20), D().skip(8)
D().filter(lambda at: at % 3 == 0, ["id"]), D().filter(lambda at, name, x: at > 6)
D().project(["x", "id"]), D().rename(["id", "x"], ["x", "id"])
D().take(2) + D().skip(7), D().concat([D(), D()])
D().split([3, 7], False), D().split([0.33, 0.33, 0.34], False), D().split([0.15, 0.15, 0.7], False)
D().split([0.25] * 4, False), D().batch(2).split([3, 2], False)
[len(part) for part in D().split([0.75, 0.25])]
"""

ERRORS = """
ValueError: D(source=ten + "absent")
RuntimeError: D(source=[])
RuntimeError: D(["absent"])
RuntimeError: D(["id", "id"])
TypeError: D(shuffle=1)
ValueError: D(num_samples=-1)
ValueError: D(shuffle=ds.Shuffle.INFILE, num_samples=3)
RuntimeError: D(num_shards=2)
ValueError: D(num_shards=2, shard_id=2)
RuntimeError: D(num_padded=2)
RuntimeError: D(None, **PAD)
ValueError: D(["label"], **PAD)
RuntimeError: D(num_shards=5, shard_id=0, **PAD)
RuntimeError: D(["id"], padded_sample={"id": "a"}, num_padded=1)
RuntimeError: D(sampler=ds.SequentialSampler(), shuffle=False)
RuntimeError: D(sampler=ds.SequentialSampler(), num_samples=2)
ValueError: D(sampler=[1, 2])
TypeError: ds.RandomSampler(1)
TypeError: ds.RandomSampler(shuffle=False)
TypeError: ds.SubsetSampler([1.5])
NotImplementedError: ds.PKSampler(2, 2)
RuntimeError: D.by("PKSampler", 2, class_column="name")
RuntimeError: [list(one) for one in [D().create_dict_iterator(1, True)] * 2]
ValueError: D()[-1]
RuntimeError: D()[10]
TypeError: D()[1:3]
ValueError: D().batch(0)
RuntimeError: D(["tokens"]).batch(2)
ValueError: D().batch(2, input_columns=["id"])
ValueError: D().batch(2, input_columns=["id"], per_batch_map=lambda at: at)
ValueError: D().map(3)
RuntimeError: D().map(lambda at: 1 // 0)
RuntimeError: D().map(lambda at: (at, at))
RuntimeError: D().map(lambda at: at, "absent")
ValueError: D().shuffle(1)
ValueError: D().repeat(0)
ValueError: D().take(0)
ValueError: D().skip(-1)
TypeError: D().filter(3)
ValueError: D().project(["id", "id"])
RuntimeError: D().rename("id", "x")
RuntimeError: D(["id"]) + D(["label"])
TypeError: D() + 3
RuntimeError: D().split([5, 4])
ValueError: D().split([0.5, 0.4])
RuntimeError: D().split([0.01, 0.99])
RuntimeError: D(num_shards=2, shard_id=0).split([2, 3])
ValueError: D().save("unused", 0)
"""


@pytest.mark.parametrize("call", RESULTS.strip().splitlines())
def test_a_call_gives_the_same_result(theirs, files, call):
    expected = outcome(call, Calls(theirs, files))
    assert not isinstance(expected, Exception), expected
    assert outcome(call, Calls(ours, files)) == expected


@pytest.mark.parametrize("line", ERRORS.strip().splitlines())
def test_a_call_raises_the_same_class(theirs, files, line):
    name, call = line.split(": ", 1)
    expected, found = outcome(call, Calls(theirs, files)), outcome(call, Calls(ours, files))
    assert type(expected).__name__ == name, expected
    assert isinstance(found, type(expected)), found
    assert isinstance(found, pr.PageRecordError)


def labels(dataset):
    return [int(one["label"]) for one in dataset.create_dict_iterator(1, True)]


def raises(call):
    try:
        call()
    except RuntimeError:
        return True
    return False


DEFECTS = {
    "PKSampler": lambda D: labels(D(["label"], sampler=D.ds.PKSampler(2))) == [-1, -1, 10, 10, 2, 2],
    "num_samples": lambda D: len(set(ids(D(source=D.files.shards, shuffle=None, num_samples=29)))) == 29,
    "split": lambda D: (
        len({at for part in D(source=D.files.shards).split([15, 15]) for at in ids(part)}) == 30
    ),
    "bytes": lambda D: ids(D(["data"]), "data")[1] == [97, 98, 0],
    "subset order": lambda D: len(set(map(tuple, epochs(D.by("SubsetRandomSampler", [*range(10)]), 4)))) > 1,
    "subset range": lambda D: raises(lambda: list(D.by("SubsetSampler", [12]))),
    "offset": lambda D: len(D.by("DistributedSampler", 3, 1, False, offset=0)) == 3,
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_what_mindspore_gets_wrong_is_right_here(theirs, files, defect):
    is_right = DEFECTS[defect]
    assert is_right(Calls(ours, files))
    assert not all(is_right(Calls(theirs, files)) for _ in range(3))


def test_mindspores_samplers_and_shuffle_modes_are_taken(theirs, files):
    ours.config.set_seed(2)
    for build in (
        lambda ds: {"shuffle": ds.Shuffle.INFILE},
        lambda ds: {"sampler": ds.SequentialSampler(2, 3)},
        lambda ds: {"sampler": ds.RandomSampler(True, 40)},
        lambda ds: {"sampler": ds.RandomSampler(shuffle=ds.Shuffle.FILES)},
        lambda ds: {"sampler": ds.SubsetSampler([4, 2])},
        lambda ds: {"sampler": ds.SubsetRandomSampler([4, 2, 9, 7], 3)},
        lambda ds: {"sampler": ds.DistributedSampler(4, 1, offset=1)},
        lambda ds: {"sampler": ds.PKSampler(2, None, True, "id", 9)},
    ):
        assert ids(ours.MindDataset(files.shards, **build(theirs))) == ids(
            ours.MindDataset(files.shards, **build(ours))
        )
    sampler = theirs.SequentialSampler(1)
    sampler.add_child(theirs.SubsetSampler([5, 6, 2]))
    assert ids(ours.MindDataset(files.ten, sampler=sampler)) == [6, 2]
    with pytest.raises(ValueError, match="must be one of"):
        ours.MindDataset(files.ten, sampler=theirs.WeightedRandomSampler([1] * 10))


def test_either_seed_serves_both(theirs, files):
    for module in (ours, theirs):
        theirs.config.set_seed(7)
        dataset = module.MindDataset(files.shards, num_parallel_workers=1)
        first, second = epochs(dataset)
        assert first != second
        assert epochs(dataset) == [first, second]
    ours.config.set_seed(8)
    assert theirs.config.get_seed() == 8


def test_mindspores_transforms_decode_bytes(peer, ms, tmp_path):
    pixels, png = np.arange(48, dtype=np.uint8).reshape(4, 4, 3), io.BytesIO()
    peer("PIL.Image").fromarray(pixels).save(png, "PNG")
    pr.write(tmp_path / "set", [{"image": png.getvalue(), "label": at} for at in range(6)])
    vision = ours.vision
    for steps in (
        [vision.Decode(), vision.Rescale(1 / 255, 0), vision.HWC2CHW()],
        [vision.Decode(to_pil=True), vision.ToTensor()],
    ):
        dataset = in_order(tmp_path / "set", None).map(steps, "image", num_parallel_workers=2)
        ((images, found),) = dataset.map(ours.transforms.TypeCast(ms.int32), "label").batch(6)
        np.testing.assert_allclose(images.asnumpy()[5], pixels.transpose(2, 0, 1) / 255, atol=1e-6)
        assert (found.dtype, found.asnumpy().tolist()) == (ms.int32, [0, 1, 2, 3, 4, 5])


def test_both_save_the_same_set(peer, theirs, files, tmp_path):
    saved = []
    for name, module in (("ours", ours), ("theirs", theirs)):
        dataset = Calls(module, files)(None).map(lambda x: np.ones((2, 3), np.uint8), "x")
        dataset.map(lambda label: label > 0, "label").save(str(tmp_path / name))
        reader = peer("mindspore.mindrecord").FileReader(str(tmp_path / name), 1)
        saved.append((reader.schema(), described(list(reader.get_next()))))
        reader.close()
    assert saved[0] == saved[1]


@pytest.mark.parametrize("sink", [False, True])
@pytest.mark.parametrize("converted", [False, True])
def test_a_model_trains_on_it_and_is_evaluated(ms, theirs, files, converted, sink):
    seen = []

    class Record(ms.train.Callback):
        def on_train_step_end(self, context):
            seen.append(context.original_args().train_dataset_element[1].asnumpy().tolist())

    ours.config.set_seed(4)
    batches = ours.MindDataset(files.ten, ["x", "id"]).batch(4)
    dataset = batches.to_mindspore() if converted else batches
    assert isinstance(dataset, theirs.Dataset) == converted
    assert (dataset.get_dataset_size(), dataset.get_batch_size()) == (3, 4)
    network = ms.nn.Dense(2, 10)
    before = network.weight.asnumpy().copy()
    loss = ms.nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model = ms.Model(network, loss, ms.nn.SGD(network.trainable_params()), metrics={"accuracy"})
    model.train(2, dataset, callbacks=[Record()], dataset_sink_mode=sink)
    first, second = epochs(batches)
    assert seen == first + second
    assert not np.array_equal(network.weight.asnumpy(), before)
    scores = network(ms.Tensor([[at, 0.5] for at in range(10)], ms.float32)).asnumpy()
    assert model.eval(dataset, dataset_sink_mode=sink) == {"accuracy": np.mean(scores.argmax(1) == range(10))}


def test_the_queue_for_sink_mode_is_mindspores_own(theirs, files):
    dataset = in_order(files.ten, ["x", "id"]).batch(5)
    dataset.__total_batch__ = 6
    queue = dataset.device_que(send_epoch_end=False, queue_name="queue")
    assert isinstance(queue, theirs.engine.datasets.TransferDataset)
    (source,) = queue.children
    assert (source.__total_batch__, ids(source)) == (6, ids(dataset))
