"""MindSpore's MindRecord: two workers, and only the queried field indexed. It has no checksums.

It cannot write without an index. Values come as NumPy arrays, and `padded_batch` batches those that differ in
length. A query is one page of a `MindPage` category.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mindspore
from mindspore.dataset import MindDataset
from mindspore.mindrecord import FileWriter, MindPage

from harness import sync_folder
from workloads import Row, Workload

NAME = f"MindRecord {mindspore.__version__}"
FILE = "set.mindrecord"
PADS = True


def write_indexed(folder: Path, workload: Workload, rows: list[Row]) -> None:
    writer = FileWriter(str(folder / FILE))
    writer.add_schema(workload.schema)
    writer.add_index([workload.key])
    _finish(writer, folder, rows)


def append(folder: Path, workload: Workload, rows: list[Row]) -> None:
    _finish(FileWriter.open_for_append(str(folder / FILE)), folder, rows)


def _finish(writer: FileWriter, folder: Path, rows: list[Row]) -> None:
    writer.write_raw_data(rows)
    writer.commit()
    sync_folder(folder)


def _open(folder: Path, shuffle: bool) -> Any:
    return MindDataset(str(folder / FILE), num_parallel_workers=2, shuffle=shuffle)


class _Set:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.folder, self.workload = folder, workload

    @functools.cached_property
    def dataset(self) -> Any:
        return _open(self.folder, shuffle=False)

    @functools.cached_property
    def pages(self) -> MindPage:
        pages = MindPage(str(self.folder / FILE), num_consumer=2)
        pages.category_field = self.workload.key
        return pages

    def __len__(self) -> int:
        return self.dataset.get_dataset_size()

    def __getitem__(self, position: int) -> Row:
        return dict(zip(sorted(self.workload.schema), self.dataset[position], strict=True))

    def where(self, **equal: int) -> list[Row]:
        return self.pages.read_at_page_by_name(str(equal[self.workload.key]), 0, self.workload.size)


open_set = _Set


def _elements(dataset: Any) -> Iterable[Any]:
    return dataset.create_dict_iterator(num_epochs=1, output_numpy=True)


def in_order(folder: Path, workload: Workload) -> Iterable[Row]:
    return _elements(_open(folder, shuffle=False))


def shuffled(folder: Path, workload: Workload) -> Iterable[Row]:
    return _elements(_open(folder, shuffle=True))


def batches(folder: Path, workload: Workload, size: int) -> Iterable[Any]:
    dataset = _open(folder, shuffle=True)
    ragged = any("shape" in spec for spec in workload.schema.values())
    return _elements(dataset.padded_batch(size, pad_info={}) if ragged else dataset.batch(size))
