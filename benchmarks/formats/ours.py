"""PageRecord by its public API with default settings: checksums are verified, and commits are synced."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pagerecord as pr
from workloads import Row, Workload

NAME = f"PageRecord {pr.__version__}"
FILE = "set.prec"


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    pr.write(folder / FILE, rows, workload.schema)


def write_indexed(folder: Path, workload: Workload, rows: list[Row]) -> None:
    pr.write(folder / FILE, rows, workload.schema, index=[workload.key])


def append(folder: Path, workload: Workload, rows: list[Row]) -> None:
    with pr.FileWriter.open_for_append(folder / FILE) as writer:
        writer.write_raw_data(rows)


def open_set(folder: Path, workload: Workload) -> pr.Reader:
    return pr.open(folder / FILE)


def in_order(folder: Path, workload: Workload) -> Iterable[Row]:
    return pr.open(folder / FILE)


def shuffled(folder: Path, workload: Workload) -> Iterable[Row]:
    return pr.open(folder / FILE).shuffle()


def batches(folder: Path, workload: Workload, size: int) -> Iterable[Any]:
    return pr.open(folder / FILE).shuffle().batch(size)
