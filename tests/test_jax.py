"""`to_jax()`: devices, prefetch, states and 64-bit values."""

import itertools
import json
import threading

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import run_python

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", autouse=True)
def jax(peer):
    return peer("jax")


def batches():
    columns = {"id": np.arange(22), "x": np.ones((22, 3), np.float32)}
    return pr.from_arrays(columns).shuffle(seed=1).batch(4)


def steps(source, count=None):
    return [batch["id"].tolist() for batch in itertools.islice(source, count)]


@pytest.mark.parametrize("prefetch", [0, 2])
def test_elements_are_jax_arrays_in_the_same_order(jax, prefetch):
    source = batches()
    dataset = source.to_jax(prefetch=prefetch)
    assert len(dataset) == 6
    assert all(isinstance(one, jax.Array) for one in dataset[0].values())
    assert (dataset[0]["id"].dtype, dataset[0]["x"].dtype) == (np.int32, np.float32)
    source.set_epoch(3)
    assert steps(dataset) == steps(source) != steps(batches())


def test_devices_and_shardings():
    """In a process of its own, since the number of devices is fixed once JAX has started."""
    found = run_python("""
        import json, jax, numpy as np
        jax.config.update("jax_num_cpu_devices", 2)
        devices = jax.devices("cpu")
        source = pr.from_arrays({"x": np.arange(8)}).batch(4)

        def places(dataset):
            shards = list(dataset)[1]["x"].addressable_shards
            return [[one.device.id, one.data.tolist()] for one in shards]

        mesh = jax.sharding.Mesh(np.array(devices), ["data"])
        split = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("data"))
        mapped = source.map(lambda batch: {"x": jax.numpy.asarray(batch["x"])})
        found = [places(source.to_jax(devices[1])), places(mapped.to_jax(devices[1]))]
        with jax.default_device(devices[1]):
            found.append(places(source.to_jax()))
        print(json.dumps([*found, places(source.to_jax(split))]))
    """)
    assert json.loads(found) == [*[[[1, [4, 5, 6, 7]]]] * 3, [[0, [4, 5]], [1, [6, 7]]]]


def test_prefetch_runs_ahead_on_a_thread():
    threads, ahead = [], threading.Event()

    def record(batch):
        threads.append(threading.current_thread())
        if len(threads) == 3:
            ahead.set()
        return batch

    iterator = iter(batches().map(record).to_jax(prefetch=2))
    next(iterator)
    assert ahead.wait(60)
    iterator.close()
    assert len(threads) == 3
    assert threading.current_thread() not in threads


def test_a_state_counts_what_was_delivered_and_fits_the_plain_pipeline():
    iterator = iter(batches().to_jax(prefetch=3))
    before = steps(iterator, 2)
    state = json.loads(json.dumps(iterator.state_dict()))
    for dataset in (batches().to_jax(), batches()):
        resumed = iter(dataset)
        resumed.load_state_dict(state)
        assert before + steps(resumed) == steps(batches())


def test_a_stream_with_ragged_columns_goes_through_jit(jax):
    rows = [{"blob": b"\1\2", "score": 0.5}, {"blob": b"\3", "score": None}]
    (batch,) = pr.from_generator(rows).batch(2).to_jax()
    found = jax.tree.map(lambda array: array.tolist(), jax.jit(lambda nest: nest)(batch))
    assert found == {
        "blob": {"values": [1, 2, 3], "offsets": [0, 2, 3]},
        "score": {"values": [0.5, 0], "mask": [False, True]},
    }


@pytest.mark.parametrize(("value", "dtype"), [(2**31, "int64"), (-(2**31) - 1, "int64"), (2**32, "uint64")])
def test_an_integer_beyond_32_bits_is_an_error_unless_64_are_enabled(jax, value, dtype):
    source = pr.from_arrays({"id": np.array([1, value], dtype)}).batch(2)
    with pytest.raises(pr.PageRecordError, match=f"{value} does not fit.*jax_enable_x64"):
        list(source.to_jax())
    with jax.enable_x64(True):
        assert steps(source.to_jax()) == [[1, value]]
