"""ArrayRecord: pickled rows, `group_size:1,uncompressed`. It has checksums, but no index and no append.

Passes read many records a call, and random reads have the options that its documentation advises. A batch is
a list of rows, not collated. A query unpickles all.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

from harness import sync_folder
from workloads import Row, Workload

NAME = f"ArrayRecord {version('array_record')}"
FILE = "set.array_record"
_RANDOM = "readahead_buffer_size:0,max_parallelism:0"


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    writer = ArrayRecordWriter(str(folder / FILE), "group_size:1,uncompressed")
    for row in rows:
        writer.write(pickle.dumps(row, pickle.HIGHEST_PROTOCOL))
    writer.close()
    sync_folder(folder)


class _Set:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.folder, self.workload = folder, workload
        self.reader = ArrayRecordReader(str(folder / FILE), _RANDOM)

    def __len__(self) -> int:
        return self.reader.num_records()

    def __getitem__(self, position: int) -> Row:
        return pickle.loads(self.reader.read([position])[0])

    def where(self, **equal: int) -> list[Row]:
        ((name, value),) = equal.items()
        return [row for row in in_order(self.folder, self.workload) if row[name] == value]


open_set = _Set


def in_order(folder: Path, workload: Workload) -> Iterator[Row]:
    reader = ArrayRecordReader(str(folder / FILE))
    count, step = reader.num_records(), 64 if workload.large_rows else 4096
    reads = (reader.read(start, min(start + step, count)) for start in range(0, count, step))
    return map(pickle.loads, chain.from_iterable(reads))


def shuffled(folder: Path, workload: Workload) -> Iterator[Row]:
    return chain.from_iterable(batches(folder, workload, 64 if workload.large_rows else 1024))


def batches(folder: Path, workload: Workload, size: int) -> Iterator[list[Row]]:
    reader = ArrayRecordReader(str(folder / FILE), _RANDOM)
    order = np.random.default_rng(0).permutation(reader.num_records()).tolist()
    for start in range(0, len(order), size):
        yield list(map(pickle.loads, reader.read(order[start : start + size])))
