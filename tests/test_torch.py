"""`to_torch()` alone, in PyTorch's and torchdata's loaders, across ranks, and on devices."""

import copy
import datetime as dt
import itertools
import json
import os
import pickle
import subprocess
import warnings

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import create, python_command, run_python

pytestmark = [
    pytest.mark.full,
    pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:'set_vital' is deprecated"),
    # JAX warns of every fork once other tests have started it. No worker here uses it.
    pytest.mark.filterwarnings("ignore:os.fork.. was called"),
]

ROWS = 53
SCHEMA = {"id": {"type": "int64"}, "x": {"type": "float32", "shape": [3]}}


@pytest.fixture(scope="module")
def torch(peer):
    return peer("torch")


@pytest.fixture(scope="module")
def load(torch):
    def loader(dataset, workers, **options):
        return torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=workers, **options)

    return loader


@pytest.fixture(scope="module")
def stateful(peer):
    def loader(dataset, workers, **options):
        make = peer("torchdata.stateful_dataloader").StatefulDataLoader
        return make(dataset, batch_size=None, num_workers=workers, **options)

    return loader


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rows = [{"id": i, "x": np.full(3, i, np.float32)} for i in range(ROWS)]
    return create(tmp_path_factory.mktemp("torch") / "a.prec", rows, schema=SCHEMA)


def batches(path):
    return pr.open(path).shuffle(seed=1).batch(4)


def numbers():
    return ({"id": i} for i in range(ROWS))


def steps(source, count=None):
    return [batch["id"].tolist() for batch in itertools.islice(source, count)]


def rows(source):
    return [row for step in steps(source) for row in step]


def expected(path, epoch):
    dataset = batches(path)
    dataset.set_epoch(epoch)
    return steps(dataset)


def test_no_framework_is_imported_until_it_is_used(torch):
    found = run_python("""
        frameworks = {"jax", "mindspore", "tensorflow", "torch"}
        dataset = pr.from_arrays({"id": [1, 2]}).shuffle().shard().batch(2)
        print(len(list(dataset)), frameworks & set(sys.modules), end=" ")
        dataset.to_torch()
        print(frameworks & set(sys.modules))
    """)
    assert found == "1 set() {'torch'}"


def test_it_is_an_iterable_dataset_of_tensors_with_a_length(torch, path):
    dataset = batches(path).to_torch()
    assert isinstance(dataset, torch.utils.data.IterableDataset)
    assert len(dataset) == 14
    first = next(iter(dataset))
    assert (first["id"].dtype, first["x"].dtype, first["x"].shape) == (torch.int64, torch.float32, (4, 3))
    assert steps(dataset) == expected(path, 0)


@pytest.mark.parametrize(("workers", "start"), [(0, None), (1, "fork"), (2, "fork"), (3, "fork")])
def test_any_workers_give_each_row_once_in_the_same_order(load, path, workers, start):
    loader = load(batches(path).prefetch().to_torch(), workers, multiprocessing_context=start)
    found = steps(loader)
    assert found == expected(path, 0)
    assert len(loader) == len(found)
    assert sorted(itertools.chain(*found)) == list(range(ROWS))


def test_more_workers_than_steps(load, path):
    assert steps(load(pr.open(path)[:3].batch(2).to_torch(), 3)) == [[0, 1], [2]]


def test_random_numbers_do_not_depend_on_workers(load, path):
    dataset = pr.open(path).random_map(lambda row, rng: {"id": int(rng.integers(2**40))}).batch(4)
    assert steps(load(dataset.to_torch(), 2)) == steps(dataset)


def test_a_loader_can_do_the_batching(torch, path):
    loader = torch.utils.data.DataLoader(pr.open(path).to_torch(), batch_size=5, num_workers=2)
    assert sorted(rows(loader)) == list(range(ROWS))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_set_epoch_reaches_persistent_workers(load, path, start):
    source = batches(path)
    dataset = source.to_torch()
    loader = load(dataset, 2, persistent_workers=True, multiprocessing_context=start)
    assert steps(loader) == expected(path, 0)
    assert dataset.set_epoch(5) is None
    assert steps(loader, 3) == expected(path, 5)[:3]
    source.set_epoch(2)
    assert steps(loader) == expected(path, 2) != expected(path, 0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_has_an_epoch_of_its_own(load, path, duplicate):
    original = batches(path).to_torch()
    original.set_epoch(1)
    copied = duplicate(original)
    loader = load(copied, 1, persistent_workers=True)
    assert steps(loader) == expected(path, 1)
    copied.set_epoch(2)
    assert steps(loader) == expected(path, 2)
    assert steps(original) == expected(path, 1)


def test_only_a_second_pass_over_one_epoch_warns(path):
    dataset = batches(path).to_torch()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        steps(dataset, 2)
        steps(dataset)
        dataset.set_epoch(1)
        steps(dataset)
    with pytest.warns(UserWarning, match="second pass over epoch 1"):
        next(iter(dataset))


@pytest.mark.parametrize("workers", [0, 2, 3])
def test_a_stream_gives_each_row_once(load, path, workers):
    generated = pr.from_generator(numbers).shuffle(buffer=8).batch(4).to_torch()
    assert sorted(rows(load(generated, workers))) == list(range(ROWS))
    filtered = pr.open(path).shuffle().filter(lambda row: row["id"] % 3).batch(4).to_torch()
    assert sorted(rows(load(filtered, workers))) == [i for i in range(ROWS) if i % 3]


def test_ranks_of_a_stream_have_equal_steps_under_workers(load):
    ranks = [steps(load(pr.from_generator(numbers).shard(r, 2).batch(4).to_torch(), 2)) for r in range(2)]
    assert list(map(len, ranks[0])) == list(map(len, ranks[1]))
    assert {row for rank in ranks for step in rank for row in step} == set(range(ROWS))


def test_streams_and_endless_sets_have_no_length(load, path):
    endless = batches(path).repeat().to_torch()
    for dataset in (endless, pr.from_generator(numbers).to_torch()):
        with pytest.raises(TypeError, match="len"):
            len(dataset)
    assert steps(load(endless, 2), 28) == expected(path, 0) + expected(path, 1)


def test_an_error_in_a_worker_names_its_row(load, path):
    dataset = pr.open(path).map(lambda row: {"id": 1 // (row["id"] - 7)}).batch(4).to_torch()
    with pytest.raises(ZeroDivisionError, match="id 7"):
        steps(load(dataset, 2))


def test_tensors_share_the_memory_of_the_batch(path):
    made = []
    dataset = batches(path).map(lambda batch: made.append(batch) or batch)
    for tensors, arrays in zip(list(dataset.to_torch()), made, strict=True):
        assert [one.data_ptr() for one in tensors.values()] == [one.ctypes.data for one in arrays.values()]


@pytest.mark.filterwarnings("error")
def test_arrays_that_pytorch_cannot_share_are_copied(torch):
    plain = np.arange(4, dtype=np.int32)
    packed = np.zeros(4, [("flag", "u1"), ("value", "i4")])
    packed["value"] = plain
    awkward = (plain[::-1].copy()[::-1], plain.astype(">i4"), np.frombuffer(plain.tobytes(), "i4"))
    (found,) = pr.from_generator([(*awkward, packed["value"])]).to_torch()
    assert [(one.dtype, one.tolist()) for one in found] == [(torch.int32, [0, 1, 2, 3])] * 4


def test_every_numeric_type_keeps_its_dtype(torch, tmp_path):
    names = ["bool", "float16", "float32", "float64"]
    names += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    pr.write(tmp_path / "a.prec", {name: np.array([0, 1], name) for name in names})
    (batch,) = pr.open(tmp_path / "a.prec").batch(2).to_torch()
    assert {name: (one.dtype, one.tolist()) for name, one in batch.items()} == {
        name: (getattr(torch, name), [0, 1]) for name in names
    }


@pytest.mark.parametrize("workers", [0, 1])
def test_ragged_masked_text_and_time_columns(torch, load, tmp_path, workers):
    schema = {
        "tokens": {"type": "int32", "shape": [-1]},
        "boxes": {"type": "int16", "shape": [-1, 2]},
        "blob": {"type": "bytes", "nullable": True},
        "score": {"type": "float32", "nullable": True},
        "text": {"type": "string"},
        "note": {"type": "string", "nullable": True},
        "extra": {"type": "json"},
        "day": {"type": "date"},
    }
    first = [[1, 2], [[1, 2]], b"ab", 0.5, "é", "n", {"a": [1]}, dt.date(1970, 1, 3)]
    second = [[3], [[3, 4], [5, 6]], None, None, "", None, 2, dt.date(1969, 12, 31)]
    create(tmp_path / "a.prec", [dict(zip(schema, one, strict=True)) for one in (first, second)], 1, schema)
    (batch,) = load(pr.open(tmp_path / "a.prec").batch(2).to_torch(), workers)

    def lists(name):
        return {part: torch.Tensor.tolist(tensor) for part, tensor in batch[name].items()}

    assert lists("tokens") == {"values": [1, 2, 3], "offsets": [0, 2, 3]}
    assert lists("boxes") == {"values": [1, 2, 3, 4, 5, 6], "offsets": [0, 2, 6], "shapes": [[1, 2], [2, 2]]}
    assert lists("blob") == {"values": [97, 98], "offsets": [0, 2, 2], "mask": [False, True]}
    assert (lists("score")["values"][0], lists("score")["mask"]) == (0.5, [False, True])
    assert (batch["note"]["values"][0], batch["note"]["mask"].tolist()) == ("n", [False, True])
    assert (batch["text"], batch["extra"], batch["day"].tolist()) == (["é", ""], [{"a": [1]}, 2], [2, -1])


@pytest.mark.parametrize("stop", [5, 14])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
def test_a_stateful_loader_resumes_mid_epoch(stateful, path, workers, persistent, stop):
    dataset = batches(path).to_torch()
    dataset.set_epoch(3)
    loader = stateful(dataset, workers, persistent_workers=persistent)
    before = steps(loader, stop)
    state = pickle.dumps(loader.state_dict())

    dataset = batches(path).to_torch()
    loader = stateful(dataset, workers, persistent_workers=persistent)
    loader.load_state_dict(pickle.loads(state))
    assert before + steps(loader) == expected(path, 3)
    dataset.set_epoch(4)
    assert steps(loader) == expected(path, 4)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_saved_between_epochs_goes_on_with_a_whole_one(stateful, path, workers):
    loader = stateful(batches(path).to_torch(), workers)
    steps(loader)
    dataset = batches(path).to_torch()
    restored = stateful(dataset, workers)
    restored.load_state_dict(loader.state_dict())
    dataset.set_epoch(1)
    assert steps(restored) == expected(path, 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stateful_loader_resumes_a_stream(stateful, workers):
    def new_loader():
        return stateful(pr.from_generator(numbers).shuffle(buffer=8).batch(4).to_torch(), workers)

    loader, restored = new_loader(), new_loader()
    before = steps(loader, 5)
    restored.load_state_dict(loader.state_dict())
    assert before + steps(restored) == steps(new_loader())


@pytest.mark.parametrize(("saving", "resuming"), [(0, 0), (2, 2), (2, 3), (3, 0), (0, 1)])
def test_a_plain_loader_resumes_with_any_workers(load, path, saving, resuming):
    dataset = batches(path).to_torch()
    dataset.set_epoch(3)
    done = steps(load(dataset, saving), 5)
    state = json.dumps(dataset.state_after(5))

    dataset = batches(path).to_torch()
    dataset.resume(json.loads(state))
    done += steps(load(dataset, resuming), 4)
    state = dataset.state_after(4)

    dataset = batches(path).to_torch()
    loader = load(dataset, resuming, persistent_workers=resuming > 0)
    dataset.resume(state)
    dataset.set_epoch(3)
    assert done + steps(loader) == expected(path, 3)
    dataset.set_epoch(4)
    assert steps(loader) == expected(path, 4)


@pytest.mark.parametrize("workers", [0, 2])
def test_steps_count_from_the_start_again_in_the_pass_after_a_resumed_one(load, path, workers):
    dataset = pr.open(path).batch(4).to_torch()
    after_two = dataset.state_after(2)
    dataset.resume(dataset.state_after(5))
    assert len(steps(load(dataset, workers))) == 9
    assert steps(load(dataset, workers), 2) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    assert dataset.state_after(2) == after_two


def test_one_ranks_state_resumes_another_number_of_ranks(load, path):
    def rank_of(rank, size):
        return pr.open(path).shuffle().shard(rank, size, mark="padding").batch(3).to_torch()

    seen = [row for rank in range(4) for step in steps(rank_of(rank, 4), 2) for row in step]
    state = rank_of(1, 4).state_after(2)
    counts = set()
    for rank in range(3):
        dataset = rank_of(rank, 3)
        dataset.resume(state)
        rest = list(load(dataset, rank))
        counts.add(len(rest))
        seen += [row for batch in rest for row in batch["id"][~batch["padding"]].tolist()]
    assert counts == {4}
    assert sorted(seen) == list(range(ROWS))


def test_states_are_those_of_the_pipelines_own_iterator(path):
    iterator = iter(batches(path))
    steps(iterator, 3)
    assert batches(path).to_torch().state_after(3) == iterator.state_dict()


def test_a_state_that_does_not_fit_is_refused_at_once(path):
    dataset = batches(path).to_torch()
    state = dataset.state_after(1)
    with pytest.raises(pr.PageRecordError, match="another pipeline"):
        pr.open(path).shuffle(seed=2).batch(4).to_torch().resume(state)
    with pytest.raises(pr.PageRecordError, match="position"):
        dataset.resume({**state, "position": ROWS + 1})
    with pytest.raises(pr.PageRecordError, match="StatefulDataLoader"):
        pr.from_generator(numbers).to_torch().state_after(1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_reader_is_a_map_style_dataset(torch, path, workers):
    order = [9, 2, 52, 2, 0]
    reader = pr.open(path)
    assert [row["id"] for row in reader.__getitems__(order)] == order
    found = list(torch.utils.data.DataLoader(reader, batch_size=3, sampler=order, num_workers=workers))
    assert steps(found) == [[9, 2, 52], [2, 0]]
    assert found[1]["x"].tolist() == [[2, 2, 2], [0, 0, 0]]


RANK = """
import datetime, json, torch, torch.distributed as dist

path, rendezvous, rank = sys.argv[1:]
dist.init_process_group(
    "gloo", f"file://{rendezvous}", datetime.timedelta(seconds=120), world_size=2, rank=int(rank)
)
dataset = pr.open(path).shuffle().shard(mark="padding").batch(2).to_torch()
loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=1)
steps, total, ids = 0, 0, []
for batch in loader:
    real = batch["id"][~batch["padding"]]
    count = torch.tensor(len(real))
    dist.all_reduce(count)
    steps, total, ids = steps + 1, total + int(count), ids + real.tolist()
dist.barrier()
dist.destroy_process_group()
print(json.dumps([[steps, len(loader), total], ids]))
"""


@pytest.mark.usefixtures("torch")
def test_two_gloo_ranks_share_an_odd_number_of_rows(path, tmp_path):
    """Without padding one rank would have 14 steps and the other 13, and the last all_reduce would hang."""
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    commands = [python_command(RANK, path, tmp_path / "rendezvous", rank) for rank in range(2)]
    ranks = [subprocess.Popen(one, stdout=subprocess.PIPE, env=environment) for one in commands]
    try:
        outputs = [rank.communicate(timeout=180)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    counts, ids = zip(*map(json.loads, outputs), strict=True)
    assert counts == ([14, 14, ROWS], [14, 14, ROWS])
    assert sorted(ids[0] + ids[1]) == list(range(ROWS))


def test_a_device_gets_every_tensor(torch, path):
    dataset = batches(path).map(lambda batch: (batch, [torch.ones(2)], "text")).to_torch("meta")
    found = list(dataset)
    assert len(found) == len(dataset) == 14
    batch, (own,), text = found[-1]
    assert {one.device.type for one in (*batch.values(), own)} == {"meta"}
    assert (batch["x"].shape, batch["x"].dtype, text) == ((1, 3), torch.float32, "text")


def test_a_device_leaves_states_as_they_are(load, path):
    on_device = batches(path).to_torch("meta")
    iterator = iter(on_device)
    assert len(list(itertools.islice(iterator, 3))) == 3
    assert iterator.state_dict() == on_device.state_after(3) == batches(path).to_torch().state_after(3)
    on_device.resume(iterator.state_dict())
    assert len(list(load(on_device, 0))) == 11


def test_workers_refuse_a_device_but_for_the_cpu(load, path):
    with pytest.raises(pr.PageRecordError, match="workers cannot use a device"):
        list(load(batches(path).to_torch("meta"), 1))
    assert steps(load(batches(path).to_torch("cpu"), 1)) == expected(path, 0)


def test_cuda_without_a_gpu_is_refused_at_once(torch, path):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    with pytest.raises(pr.PageRecordError, match="needs a GPU"):
        batches(path).to_torch("cuda")


@pytest.fixture
def cuda(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU and a CUDA build of PyTorch")
    return torch.cuda


@pytest.mark.parametrize("own_stream", [False, True])
def test_cuda_batches_equal_the_hosts_under_a_slow_consumer(torch, cuda, own_stream):
    """The consumer's stream lags, so memory that is reused too early shows as other values."""
    values = np.random.default_rng(0).integers(0, 256, (256, 65536), dtype=np.uint8)
    dataset = pr.from_arrays({"x": values}).batch(8)
    with cuda.stream(cuda.Stream() if own_stream else None):
        busy, found = torch.ones(4096, 4096, device="cuda"), []
        for batch in dataset.to_torch("cuda"):
            assert batch["x"].is_cuda
            torch.mm(busy, busy)
            found.append(batch["x"].clone())
        assert np.array_equal(torch.cat(found).cpu().numpy(), values)


def test_cuda_copies_are_from_pinned_memory_on_a_side_stream(torch, cuda, path):
    copies = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function is torch.Tensor.to:
                copies.append((args[0].is_pinned(), cuda.current_stream() != cuda.default_stream()))
            return super().__torch_function__(function, types, args, kwargs)

    dataset = batches(path).map(lambda batch: {"id": torch.from_numpy(batch["id"]).as_subclass(Watched)})
    assert steps(dataset.to_torch("cuda")) == expected(path, 0)
    assert copies == [(True, True)] * 14


def test_a_step_beyond_the_pass_is_refused(torch, path):
    dataset = batches(path).to_torch()
    with pytest.raises(ValueError, match=f"this pass has {len(dataset)} steps"):
        dataset.state_after(len(dataset) + 1)


def test_a_random_pipeline_without_to_torch_is_refused_by_workers(load, path):
    with pytest.raises(ValueError, match=r"to_torch\(\)"):
        list(load(pr.open(path).select("id").shuffle().batch(4), 1, persistent_workers=True))
