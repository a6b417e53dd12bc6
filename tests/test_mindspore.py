"""`to_mindspore()` on MindSpore's CPU build."""

import datetime as dt
import io
import time

import numpy as np
import pytest

import pagerecord as pr
from sample_sets import create

pytestmark = pytest.mark.full

# So few that MindSpore's reading ahead covers several epochs.
ROWS = 14
SCHEMA = {"x": {"type": "float32", "shape": [3]}, "id": {"type": "int32"}}


@pytest.fixture(scope="module", autouse=True)
def ms(peer):
    return peer("mindspore")


@pytest.fixture
def reader(tmp_path):
    rows = [{"x": np.full(3, i / ROWS, np.float32), "id": i} for i in range(ROWS)]
    return pr.open(create(tmp_path / "a.prec", rows, schema=SCHEMA))


def batches(reader):
    return reader.shuffle(seed=1).batch(4)


def steps(source):
    return [batch["id"].tolist() for batch in source]


def expected(reader, *epochs):
    dataset, found = batches(reader), []
    for epoch in epochs:
        dataset.set_epoch(epoch)
        found += steps(dataset)
    return found


def one_pass(dataset):
    return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


def let_it_read_ahead():
    time.sleep(0.1)


def test_it_is_a_mindspore_dataset_with_its_size(ms, reader):
    dataset = batches(reader).to_mindspore()
    assert isinstance(dataset, ms.dataset.GeneratorDataset)
    assert (dataset.get_dataset_size(), len(dataset), dataset.get_batch_size()) == (4, 4, 4)
    assert dataset.get_col_names() == ["x", "id"]
    assert (dataset.output_shapes(), dataset.output_types()) == ([[4, 3], [4]], [np.float32, np.int32])
    found = list(dataset)
    assert all(isinstance(column, ms.Tensor) for columns in found for column in columns)
    assert [ids.asnumpy().tolist() for _, ids in found] == expected(reader, 0)


@pytest.mark.parametrize("num_epochs", [1, -1])
def test_each_iterator_is_the_next_epoch(reader, num_epochs):
    dataset, found = batches(reader).to_mindspore(), []
    for _ in range(3):
        iterator = dataset.create_dict_iterator(num_epochs=num_epochs, output_numpy=True)
        found += steps(iterator)
        let_it_read_ahead()
    assert found == expected(reader, 0, 1, 2) != expected(reader, 0, 0, 0)


def test_one_iterator_runs_through_epochs(reader):
    dataset = batches(reader).to_mindspore()
    iterator = dataset.create_dict_iterator(output_numpy=True)
    assert iterator.get_col_names() == ["x", "id"]
    assert steps(iterator) + steps(iterator) == expected(reader, 0, 1)
    let_it_read_ahead()
    assert steps(one_pass(dataset)) == expected(reader, 2)


def test_set_epoch_says_where_to_count_from(reader):
    source = batches(reader)
    dataset = source.to_mindspore()
    one_pass(dataset)
    source.set_epoch(7)
    assert steps(one_pass(dataset) + one_pass(dataset)) == expected(reader, 7, 8)


@pytest.mark.parametrize("as_stream", [False, True])
def test_probing_does_not_move_the_epoch(reader, as_stream):
    source = batches(reader)
    dataset = (source.filter(bool) if as_stream else source).to_mindspore()
    assert dataset.get_dataset_size() == 4
    assert (dataset.output_shapes()[1], dataset.output_types()[1]) == ([4], np.int32)
    iterator = iter(dataset)
    next(iterator)
    let_it_read_ahead()
    assert steps(one_pass(dataset)) == expected(reader, 0)


def test_mindspores_own_operations_can_follow(reader):
    dataset = batches(reader).to_mindspore().map(lambda x: x[:, :2], "x").repeat(2)
    assert (dataset.get_dataset_size(), dataset.output_shapes()) == (8, [[4, 2], [4]])
    assert steps(one_pass(dataset)) == expected(reader, 0, 1)


@pytest.mark.parametrize("sink", [False, True])
def test_model_train_takes_it_and_gets_a_new_order_each_epoch(ms, reader, sink):
    seen = []

    class Record(ms.train.Callback):
        def on_train_step_end(self, context):
            seen.append(context.original_args().train_dataset_element[1].asnumpy().tolist())

    network = ms.nn.Dense(3, ROWS)
    before = network.weight.asnumpy().copy()
    loss = ms.nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model = ms.Model(network, loss, ms.nn.SGD(network.trainable_params()))
    dataset = batches(reader).to_mindspore()
    for epochs in (2, 1):
        model.train(epochs, dataset, callbacks=[Record()], dataset_sink_mode=sink)
    assert seen == expected(reader, 0, 1, 2)
    assert not np.array_equal(network.weight.asnumpy(), before)


def test_rows_keep_their_stored_types(tmp_path):
    schema = {
        "small": {"type": "int8"},
        "real": {"type": "float32"},
        "flag": {"type": "bool"},
        "text": {"type": "string"},
        "blob": {"type": "bytes"},
        "day": {"type": "date"},
    }
    row = {"small": -3, "real": 0.5, "flag": True, "text": "é", "blob": b"a\0", "day": dt.date(1970, 1, 3)}
    (found,) = one_pass(pr.open(create(tmp_path / "a.prec", [row], 1, schema)).to_mindspore())
    assert {name: one.tolist() for name, one in found.items()} == {**row, "blob": [97, 0], "day": 2}
    assert [found[name].dtype for name in ("small", "real", "flag")] == [np.int8, np.float32, np.bool_]


def test_tuples_become_numbered_columns(reader):
    dataset = batches(reader).map(lambda batch: (batch["x"], batch["id"])).to_mindspore()
    assert [batch["column_1"].tolist() for batch in one_pass(dataset)] == expected(reader, 0)


def test_ragged_columns_must_be_padded_and_nulls_filled(tmp_path):
    schema = {
        "tokens": {"type": "int32", "shape": [-1]},
        "score": {"type": "float32", "nullable": True},
        "text": {"type": "string"},
    }
    rows = [{"tokens": [1, 2], "score": 0.5, "text": "a"}, {"tokens": [3], "score": None, "text": "bc"}]
    reader = pr.open(create(tmp_path / "a.prec", rows, 1, schema))
    with pytest.raises(pr.PageRecordError, match=r'"tokens" differs in size.*pad='):
        reader.batch(2).to_mindspore()
    with pytest.raises(pr.PageRecordError, match='"score" has a null'):
        reader.batch(2, pad=0).to_mindspore()
    filled = reader.map(lambda row: {**row, "score": row["score"] or 0.0})
    (batch,) = one_pass(filled.batch(2, pad=0).to_mindspore())
    assert [one.tolist() for one in batch.values()] == [[[1, 2], [3, 0]], [0.5, 0], ["a", "bc"]]


@pytest.mark.filterwarnings("ignore:skipped the row")
def test_the_size_leaves_out_skipped_steps(peer, tmp_path):
    png = io.BytesIO()
    peer("PIL.Image").new("RGB", (2, 2)).save(png, "PNG")
    rows = [{"id": i, "image": b"damaged" if i == 1 else png.getvalue()} for i in range(3)]
    pr.write(tmp_path / "a.prec", rows)
    dataset = pr.open(tmp_path / "a.prec").decode().skip_damaged().to_mindspore()
    assert (dataset.get_dataset_size(), steps(one_pass(dataset))) == (2, [0, 2])


def test_endless_and_empty_sets_are_refused(reader):
    with pytest.raises(pr.PageRecordError, match="slice an endless one"):
        reader.repeat().to_mindspore()
    with pytest.raises(pr.PageRecordError, match="empty"):
        reader[:0].to_mindspore()


def test_an_error_in_a_function_names_its_row(reader):
    dataset = reader.map(lambda row: {"id": 1 // (row["id"] - 13)}).batch(4).to_mindspore()
    with pytest.raises(Exception, match="id 13"):
        one_pass(dataset)


def test_what_would_leak_or_repeat_rows_is_refused(ms, reader):
    dataset = batches(reader).to_mindspore()
    with pytest.raises(ValueError, match="split before to_mindspore"):
        dataset.split([0.5, 0.5])
    with pytest.raises(ValueError, match="shard"):
        dataset.add_sampler(ms.dataset.DistributedSampler(2, 0))
