"""A small set for the tests of MindDataset, in either format, and ways to look at an epoch."""

import numpy as np
import pytest

import pagerecord as pr
from pagerecord.mindrecord import dataset as ds
from pagerecord.mindrecord.writer import FileWriter

SCHEMA = {
    "id": {"type": "int32"},
    "label": {"type": "int64"},
    "name": {"type": "string"},
    "x": {"type": "float32", "shape": [2]},
    "tokens": {"type": "int32", "shape": [-1]},
    "data": {"type": "bytes"},
}


def row(at):
    return {
        "id": at,
        "label": [2, 10, -1][at % 3],
        "name": "né" * (at % 4),
        "x": np.array([at, 0.5], np.float32),
        "tokens": np.arange(at % 3 + 1, dtype=np.int32) + at,
        "data": b"ab" * (at % 5) + b"\0",
    }


def write(path, ids, writer_class=FileWriter, shard_num=1, index=("id", "label")):
    writer = writer_class(str(path), shard_num)
    writer.add_schema(SCHEMA, "test")
    writer.add_index(list(index))
    if ids:
        writer.write_raw_data([row(at) for at in ids])
    writer.commit()
    return str(path)


@pytest.fixture(scope="module", params=[pr.FileWriter, FileWriter], ids=["pagerecord", "mindrecord"])
def writer_class(request):
    return request.param


@pytest.fixture(scope="module")
def ten(writer_class, tmp_path_factory):
    return write(tmp_path_factory.mktemp("ten") / "set", range(10), writer_class)


@pytest.fixture(scope="module")
def hundred(writer_class, tmp_path_factory):
    return write(tmp_path_factory.mktemp("hundred") / "set", range(100), writer_class)


@pytest.fixture(autouse=True)
def unseeded():
    ds.config.set_seed(5489)
    yield
    ds.config.set_seed(5489)


def in_order(path, columns=("id",), **options):
    return ds.MindDataset(path, columns, shuffle=False, **options)


def elements(dataset):
    found = list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))
    assert len(found) == len(dataset) == dataset.get_dataset_size()
    assert all(list(one) == dataset.get_col_names() for one in found)
    return found


def ids(dataset, column="id"):
    return [one[column].tolist() for one in elements(dataset)]


def epochs(dataset, count=2):
    iterator = dataset.create_dict_iterator(num_epochs=count, output_numpy=True)
    return [[one["id"].tolist() for one in iterator] for _ in range(count)]
