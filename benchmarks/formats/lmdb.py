"""LMDB: pickled rows under their positions, written in one transaction. It has no checksums and no index.

Rows are unpickled straight from the mapping. A batch is a list of rows, not collated. A query unpickles all.
"""

from __future__ import annotations

import functools
import pickle
import struct
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import lmdb
import numpy as np

from harness import sync_folder
from workloads import Row, Workload

NAME = f"LMDB {lmdb.__version__}"
_key = struct.Struct(">Q").pack
_dumps = functools.partial(pickle.dumps, protocol=pickle.HIGHEST_PROTOCOL)


def append(folder: Path, workload: Workload, rows: list[Row]) -> None:
    # The commit syncs.
    with lmdb.open(str(folder), map_size=2**36) as store, store.begin(write=True) as transaction:
        keys = map(_key, count(store.stat()["entries"]))
        transaction.cursor().putmulti(zip(keys, map(_dumps, rows), strict=False), append=True)


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    append(folder, workload, rows)
    sync_folder(folder)


class _Set:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.store = lmdb.open(str(folder), readonly=True, lock=False)
        self.transaction = self.store.begin(buffers=True)
        self.get = self.transaction.get

    def __len__(self) -> int:
        return self.store.stat()["entries"]

    def __getitem__(self, position: int) -> Row:
        return pickle.loads(self.get(_key(position)))

    def __iter__(self) -> Iterator[Row]:
        return map(pickle.loads, self.transaction.cursor().iternext(keys=False))

    def where(self, **equal: int) -> list[Row]:
        ((name, value),) = equal.items()
        return [row for row in self if row[name] == value]


open_set = in_order = _Set


def shuffled(folder: Path, workload: Workload) -> Iterator[Row]:
    rows = _Set(folder, workload)
    order = np.random.default_rng(0).permutation(len(rows)).tolist()
    return map(pickle.loads, map(rows.get, map(_key, order)))


def batches(folder: Path, workload: Workload, size: int) -> Iterator[list[Row]]:
    rows = shuffled(folder, workload)
    return iter(lambda: list(islice(rows, size)), [])
