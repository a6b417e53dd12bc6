"""Arrow IPC: one record batch, memory-mapped. It has no checksums, no index and no append.

A shuffled batch is one `take`, and stays an Arrow batch. Dicts are built column by column, and their arrays
are views. Large rows are shuffled one by one, which saves the copy that `take` makes. `[position]` slices an
array from a NumPy view of its column. A query compares the whole column, and takes the matches.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from formats._columns import each_dict, step_of, to_batch, to_dicts
from harness import sync_folder
from workloads import Row, Workload

NAME = f"Arrow IPC {pa.__version__}"
FILE = "set.arrow"


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    batch = to_batch(workload, rows)
    with pa.ipc.new_file(str(folder / FILE), batch.schema) as writer:
        writer.write_batch(batch)
    sync_folder(folder)


def _map(folder: Path) -> pa.RecordBatch:
    return pa.ipc.open_file(pa.memory_map(str(folder / FILE))).get_batch(0)


class _Set:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.batch = _map(folder)
        self.large = workload.large_rows
        self.scalars, self.lists = [], []
        for name, spec in workload.schema.items():
            column = self.batch[name]
            if "shape" in spec:
                self.lists.append((name, column.values.to_numpy(), memoryview(column.offsets.to_numpy())))
            else:
                self.scalars.append((name, column))

    def __len__(self) -> int:
        return self.batch.num_rows

    def __getitem__(self, position: int) -> Row:
        row = {}
        for name, column in self.scalars:
            row[name] = column[position].as_py()
        for name, values, offsets in self.lists:
            row[name] = values[offsets[position] : offsets[position + 1]]
        return row

    def where(self, **equal: int) -> list[Row]:
        ((name, value),) = equal.items()
        column = self.batch[name]
        found = pc.indices_nonzero(pc.equal(column, pa.scalar(value, column.type)))
        if self.large or len(found) < 8:
            return [self[position] for position in found.to_pylist()]
        return to_dicts(self.batch.take(found))


open_set = _Set


def in_order(folder: Path, workload: Workload) -> Iterable[Row]:
    batch, step = _map(folder), step_of(workload)
    return each_dict(batch.slice(start, step) for start in range(0, batch.num_rows, step))


def shuffled(folder: Path, workload: Workload) -> Iterable[Row]:
    if not workload.large_rows:
        return each_dict(batches(folder, workload, step_of(workload)))
    rows = _Set(folder, workload)
    return map(rows.__getitem__, np.random.default_rng(0).permutation(len(rows)).tolist())


def batches(folder: Path, workload: Workload, size: int) -> Iterator[pa.RecordBatch]:
    batch = _map(folder)
    order = pa.array(np.random.default_rng(0).permutation(batch.num_rows))
    for start in range(0, len(order), size):
        yield batch.take(order.slice(start, size))
