"""`to_tensorflow()`: specs, cardinality, epochs, and Keras."""

import time

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import create

pytestmark = pytest.mark.full

ROWS = 10
SCHEMA = {
    "id": {"type": "int32"},
    "x": {"type": "float32", "shape": [3]},
    "tokens": {"type": "int16", "shape": [-1]},
    "boxes": {"type": "int32", "shape": [-1, 2]},
    "grid": {"type": "uint8", "shape": [-1, -1]},
    "blob": {"type": "bytes"},
    "text": {"type": "string"},
    "score": {"type": "float32", "nullable": True},
    "note": {"type": "string", "nullable": True},
    "extra": {"type": "bytes", "nullable": True},
}


def row_of(i):
    return {
        "id": i,
        "x": np.full(3, i, np.float32),
        "tokens": np.arange(i, dtype=np.int16),
        "boxes": np.full((i % 3, 2), i, np.int32),
        "grid": np.ones((i + 1, i + 1), np.uint8),
        "blob": b"\0" * i,
        "text": "é" * i,
        "score": None if i % 2 else i / 2,
        "note": None if i % 2 else "n",
        "extra": None if i % 2 else b"e",
    }


@pytest.fixture(scope="module", autouse=True)
def tf(peer):
    return peer("tensorflow")


@pytest.fixture
def reader(tmp_path):
    return pr.open(create(tmp_path / "a.prec", map(row_of, range(ROWS)), schema=SCHEMA))


def column(dataset, name):
    return [value for batch in dataset for value in batch[name].numpy().tolist()]


def shuffled(reader):
    return reader.select("id", "x").shuffle(seed=1).batch(4)


def expected(reader, *epochs):
    dataset, found = shuffled(reader), []
    for epoch in epochs:
        dataset.set_epoch(epoch)
        found += [row for batch in dataset for row in batch["id"].tolist()]
    return found


def test_rows(tf, reader):
    dataset = reader.select("id", "x", "tokens", "boxes", "blob", "text").to_tensorflow()
    assert isinstance(dataset, tf.data.Dataset)
    assert dataset.element_spec == {
        "id": tf.TensorSpec([], tf.int32),
        "x": tf.TensorSpec([3], tf.float32),
        "tokens": tf.TensorSpec([None], tf.int16),
        "boxes": tf.TensorSpec([None, 2], tf.int32),
        "blob": tf.TensorSpec([], tf.string),
        "text": tf.TensorSpec([], tf.string),
    }
    assert dataset.cardinality() == ROWS
    assert [
        (row["id"], row["tokens"].tolist(), row["blob"], row["text"].decode())
        for row in dataset.as_numpy_iterator()
    ] == [(i, list(range(i)), b"\0" * i, "é" * i) for i in range(ROWS)]


@pytest.mark.parametrize(
    ("size", "drop", "leading", "count"), [(4, False, None, 3), (4, True, 4, 2), (5, False, 5, 2)]
)
def test_batches(tf, reader, size, drop, leading, count):
    dataset = reader.select("id", "x").batch(size, drop).to_tensorflow()
    assert dataset.element_spec == {
        "id": tf.TensorSpec([leading], tf.int32),
        "x": tf.TensorSpec([leading, 3], tf.float32),
    }
    assert dataset.cardinality() == count
    assert column(dataset, "id") == list(range(min(ROWS, size * count)))


def test_padded_batches(tf, reader):
    source = reader.select("tokens", "boxes").batch(5, pad=-1, pad_to={"boxes": (4, 2)})
    dataset = source.to_tensorflow()
    assert dataset.element_spec == {
        "tokens": tf.TensorSpec([5, None], tf.int16),
        "boxes": tf.TensorSpec([5, 4, 2], tf.int32),
    }
    assert column(dataset, "tokens") == [row for batch in source for row in batch["tokens"].tolist()]


def test_a_map_after_padding_keeps_the_varying_dimension_open(tf, reader):
    source = reader.select("tokens", "x").batch(4, pad=0).map(lambda batch: (batch["tokens"], batch["x"]))
    dataset = source.to_tensorflow()
    assert dataset.element_spec == (tf.TensorSpec([None, None], tf.int16), tf.TensorSpec([None, 3]))
    assert [tuple(tokens.shape) for tokens, _ in dataset] == [(4, 3), (4, 7), (2, 9)]


@pytest.mark.parametrize("given", [False, True])
def test_ragged_batches(tf, reader, given):
    spec = {
        "tokens": tf.RaggedTensorSpec([None, None], tf.int16, 1),
        "boxes": tf.RaggedTensorSpec([None, None, 2], tf.int32, 1),
    }
    dataset = reader.select("tokens", "boxes").batch(4).to_tensorflow(spec if given else None)
    assert dataset.element_spec == spec
    for name in spec:
        found = [row for batch in dataset for row in batch[name].to_list()]
        assert found == [row_of(i)[name].tolist() for i in range(ROWS)]


def test_bytes_and_strings(tf, reader):
    dataset = reader.select("blob", "text").batch(5).to_tensorflow()
    assert dataset.element_spec == dict.fromkeys(["blob", "text"], tf.TensorSpec([5], tf.string))
    assert column(dataset, "blob") == [b"\0" * i for i in range(ROWS)]
    assert column(dataset, "text") == ["é".encode() * i for i in range(ROWS)]


def test_nullable_columns_have_values_and_a_mask(tf, reader):
    dataset = reader.select("score", "note", "extra").batch(2).to_tensorflow()
    mask = tf.TensorSpec([2], tf.bool)
    assert dataset.element_spec == {
        name: {"values": tf.TensorSpec([2], dtype), "mask": mask}
        for name, dtype in [("score", tf.float32), ("note", tf.string), ("extra", tf.string)]
    }
    last = list(dataset.as_numpy_iterator())[-1]
    assert {name: one["values"][0] for name, one in last.items()} == {"score": 4, "note": b"n", "extra": b"e"}
    assert [one["mask"].tolist() for one in last.values()] == [[False, True]] * 3


def test_what_has_no_tensor_is_refused_at_once(reader):
    with pytest.raises(pr.PageRecordError, match=r'"grid" varies.*pad='):
        reader.select("grid").batch(2).to_tensorflow()
    with pytest.raises(pr.PageRecordError, match='"score" has a null'):
        reader.select("score").to_tensorflow()
    with pytest.raises(pr.PageRecordError, match=r"differ in type.*element_spec"):
        pr.from_generator([1, 2, 0.5]).to_tensorflow()


def test_a_stream_has_an_unknown_cardinality(tf, reader):
    dataset = reader.select("id").filter(lambda row: row["id"] % 2).batch(2).to_tensorflow()
    assert dataset.element_spec == {"id": tf.TensorSpec([None], tf.int32)}
    assert dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY
    assert column(dataset, "id") == [1, 3, 5, 7, 9]


def test_an_endless_set_has_an_infinite_cardinality(tf, reader):
    dataset = reader.select("id").shuffle(seed=1).repeat().batch(4).to_tensorflow()
    assert dataset.element_spec == {"id": tf.TensorSpec([4], tf.int32)}
    assert dataset.cardinality() == tf.data.INFINITE_CARDINALITY
    assert column(dataset.take(5), "id") == expected(reader, 0, 1)


def test_with_a_spec_nothing_is_read_beforehand(tf, reader):
    spec = {"id": tf.TensorSpec([], tf.int32)}
    once = pr.from_generator({"id": i} for i in range(3)).to_tensorflow(spec)
    assert [row["id"] for row in once.as_numpy_iterator()] == [0, 1, 2]
    empty = reader.select("id")[:0].to_tensorflow(spec)
    assert (empty.cardinality(), list(empty)) == (0, [])


def test_each_whole_pass_is_the_next_epoch(reader):
    source = shuffled(reader)
    dataset = source.to_tensorflow()
    iterator = iter(dataset)
    next(iterator), next(iterator)
    time.sleep(0.1)  # Reading ahead would now reach the end.
    assert column(dataset, "id") + column(dataset.repeat(2), "id") == expected(reader, 0, 1, 2)
    source.set_epoch(7)
    assert column(dataset, "id") == expected(reader, 7) != expected(reader, 0)


def test_keras_fits_on_it_with_a_new_order_each_epoch(tf, reader):
    seen = []

    class Recording(tf.keras.Sequential):
        def train_step(self, data):
            tf.numpy_function(lambda ids: seen.extend(ids.tolist()) or 0, [data[1]], tf.int64)
            return super().train_step(data)

    model = Recording([tf.keras.Input([3]), tf.keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(tf.keras.optimizers.SGD(0.001), "mse", jit_compile=False)
    dataset = shuffled(reader).map(lambda batch: (batch["x"], batch["id"])).to_tensorflow()
    losses = model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert seen == expected(reader, 0, 1, 2)
    assert losses[-1] < losses[0]
