"""Lance with default settings and a B-tree on the key. It has no checksums.

A shuffled batch is one `take`, and stays an Arrow table. Dicts are built column by column from larger takes.
An append leaves the index as it is, and only its new files are synced.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

from formats._columns import each_dict, step_of, to_batch, to_dicts
from harness import sync_paths
from workloads import Row, Workload

NAME = f"Lance {lance.__version__}"


def _paths(folder: Path) -> set[str]:
    return {f"{parent}/{name}" for parent, folders, files in os.walk(folder) for name in folders + files}


def _sync_new(folder: Path, old: set[str]) -> None:
    new = _paths(folder) - old
    sync_paths(new | {os.path.dirname(path) for path in new})


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    lance.write_dataset(to_batch(workload, rows), folder)
    _sync_new(folder, set())


def write_indexed(folder: Path, workload: Workload, rows: list[Row]) -> None:
    lance.write_dataset(to_batch(workload, rows), folder).create_scalar_index(workload.key, "BTREE")
    _sync_new(folder, set())


def append(folder: Path, workload: Workload, rows: list[Row]) -> None:
    old = _paths(folder)
    lance.write_dataset(to_batch(workload, rows), folder, mode="append")
    _sync_new(folder, old)


class _Set:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.dataset = lance.dataset(folder)

    def __len__(self) -> int:
        return self.dataset.count_rows()

    def __getitem__(self, position: int) -> Row:
        return to_dicts(self.dataset.take([position]))[0]

    def where(self, **equal: int) -> list[Row]:
        ((name, value),) = equal.items()
        return to_dicts(self.dataset.to_table(filter=f"{name} = {value}"))


open_set = _Set


def _dicts(tables: Iterable[pa.Table | pa.RecordBatch], step: int) -> Iterator[Row]:
    return each_dict(table.slice(start, step) for table in tables for start in range(0, len(table), step))


def _rows_a_read(workload: Workload) -> int:
    return 64 if workload.large_rows else 8192


def in_order(folder: Path, workload: Workload) -> Iterable[Row]:
    return _dicts(lance.dataset(folder).to_batches(batch_size=_rows_a_read(workload)), step_of(workload))


def shuffled(folder: Path, workload: Workload) -> Iterable[Row]:
    return _dicts(batches(folder, workload, _rows_a_read(workload)), step_of(workload))


def batches(folder: Path, workload: Workload, size: int) -> Iterator[pa.Table]:
    dataset = lance.dataset(folder)
    order = pa.array(np.random.default_rng(0).permutation(dataset.count_rows()))
    for start in range(0, len(order), size):
        yield dataset.take(order.slice(start, size))
