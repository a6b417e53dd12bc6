"""Parquet by pyarrow with its default encodings and compression. Dicts are built column by column."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from formats._columns import each_dict, step_of, to_batch
from harness import sync_folder
from workloads import Row, Workload

NAME = f"Parquet {pa.__version__}"
FILE = "set.parquet"


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    pq.write_table(pa.table(to_batch(workload, rows)), folder / FILE)
    sync_folder(folder)


def in_order(folder: Path, workload: Workload) -> Iterable[Row]:
    return each_dict(pq.ParquetFile(folder / FILE, memory_map=True).iter_batches(step_of(workload)))
