"""MindRecord's tutorial runs with only its imports changed, and MindDataset gives what MindSpore's does."""

import datetime as dt
import os
import sys

import numpy as np
import pytest

from pagerecord import FileWriter, MindDataset, SchemaError, write

SCHEMA = {"file_name": {"type": "string"}, "label": {"type": "int32"}, "data": {"type": "bytes"}}
ROWS = [{"file_name": f"{at}.jpg", "label": at * 11, "data": b"\x10\xff" * at + b"\0"} for at in range(1, 7)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labels(rows):
    return [int(row["label"]) for row in rows]


def test_the_tutorial():
    eight_files = [f"test.mindrecord{shard}{end}" for shard in range(4) for end in ("", ".db")]
    writer = FileWriter(file_name="test.mindrecord", shard_num=4)
    writer.add_schema(SCHEMA, "test_schema")
    writer.add_index(["file_name", "label"])
    writer.write_raw_data(ROWS[:3])
    writer.commit()
    assert sorted(os.listdir()) == eight_files

    writer = FileWriter.open_for_append("test.mindrecord0")
    writer.write_raw_data(ROWS[3:])
    writer.commit()
    assert sorted(os.listdir()) == eight_files

    data_set = MindDataset(dataset_file="test.mindrecord0")
    items = list(data_set.create_dict_iterator(output_numpy=True))
    for item, row in zip(sorted(items, key=lambda item: item["label"]), ROWS, strict=True):
        assert {name: (type(one), one.dtype, one.shape) for name, one in item.items()} == {
            "data": (np.ndarray, np.uint8, (len(row["data"]),)),
            "file_name": (np.ndarray, np.dtype("<U5"), ()),
            "label": (np.ndarray, np.int32, ()),
        }
        assert (item["file_name"], item["label"], item["data"].tobytes()) == tuple(row.values())
        assert all(one.flags.writeable for one in item.values())


@pytest.fixture
def hundred():
    write("t.prec", {"label": range(100), "other": range(100)}, shard_num=3)
    return "t.prec0"


def test_each_epoch_is_shuffled_anew(hundred):
    epochs = MindDataset(hundred).create_dict_iterator(output_numpy=True)
    first, second = labels(epochs), labels(epochs)
    assert sorted(first) == sorted(second) == list(range(100))
    assert sorted(first) != first != second


def test_an_iterator_gives_as_many_epochs_as_asked(hundred):
    epochs = MindDataset(hundred, shuffle=False).create_dict_iterator(num_epochs=2, output_numpy=True)
    assert labels(epochs) == labels(epochs) == list(range(100))
    with pytest.raises(RuntimeError, match="num_epochs"):
        next(epochs)


def test_columns_list_picks_and_orders(hundred):
    data_set = MindDataset(hundred, ["other", "label"])
    assert data_set.get_col_names() == list(next(data_set.create_dict_iterator(output_numpy=True)))
    assert data_set.get_col_names() == ["other", "label"]
    assert data_set.get_dataset_size() == len(data_set) == 100
    with pytest.raises(SchemaError, match='did you mean "label"'):
        MindDataset(hundred, ["lable"])


@pytest.mark.parametrize(
    "arguments",
    [{}, {"dataset_files": "t.prec", "dataset_file": "t.prec"}, {"dataset_file": "t.prec", "shuffle": 1}],
)
def test_wrong_arguments_are_refused(hundred, arguments):
    with pytest.raises(TypeError):
        MindDataset(**arguments)


def test_types_that_mindrecord_lacks():
    row = {"at": dt.datetime(2024, 2, 29, 13), "day": dt.date(2024, 2, 29), "meta": {"a": [1]}, "none": None}
    write("t.prec", [row])
    (item,) = MindDataset("t.prec").create_dict_iterator(output_numpy=True)
    assert {name: one.item() for name, one in item.items()} == row
    assert [one.dtype.name for one in item.values()] == [
        "datetime64[us]",
        "datetime64[D]",
        "object",
        "object",
    ]


def test_tensors_without_mindspore_say_what_to_do(hundred, monkeypatch):
    monkeypatch.setitem(sys.modules, "mindspore", None)
    with pytest.raises(ImportError, match="output_numpy=True"):
        next(MindDataset(hundred).create_dict_iterator())


@pytest.mark.full
@pytest.mark.parametrize("output_numpy", [True, False])
def test_the_same_rows_come_out_as_from_mindspore(peer, output_numpy):
    tensor = peer("mindspore").Tensor
    schema = {
        **SCHEMA,
        "big": {"type": "int64"},
        "score": {"type": "float32"},
        "weight": {"type": "float64"},
        "tokens": {"type": "int64", "shape": [-1]},
        "boxes": {"type": "float32", "shape": [-1, 2]},
    }
    rows = [
        {
            **row,
            "big": 2**40 + at,
            "score": at + 0.1,
            "weight": at + 0.3,
            "tokens": np.arange(at + 1),
            "boxes": np.full((at + 1, 2), 0.5, np.float32),
        }
        for at, row in enumerate(ROWS)
    ]
    outputs = []
    for name, writer_class, dataset_class in (
        ("ours", FileWriter, MindDataset),
        ("theirs", peer("mindspore.mindrecord").FileWriter, peer("mindspore.dataset").MindDataset),
    ):
        writer = writer_class(file_name=name, shard_num=1)
        writer.add_schema(schema, "test_schema")
        writer.add_index(["file_name", "label"])
        writer.write_raw_data(list(rows))
        writer.commit()
        data_set = dataset_class(dataset_files=name, num_parallel_workers=1, shuffle=False)
        assert (data_set.get_dataset_size(), data_set.get_col_names()) == (6, sorted(schema))
        outputs.append(list(data_set.create_dict_iterator(num_epochs=1, output_numpy=output_numpy)))

    def array(value):
        return value.asnumpy() if isinstance(value, tensor) else value

    for ours, theirs in zip(*outputs, strict=True):
        assert list(ours) == list(theirs)
        # MindSpore 2.10 gives bytes as one fixed-width string, where its tutorial has a uint8 vector.
        assert isinstance(ours["data"], np.ndarray if output_numpy else tensor)
        assert array(ours.pop("data")).tobytes() == array(theirs.pop("data")).tobytes()
        for name, value in ours.items():
            assert isinstance(value, tensor) == isinstance(theirs[name], tensor), name
            np.testing.assert_array_equal(array(value), array(theirs[name]), name, strict=True)
