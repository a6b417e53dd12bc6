"""WebDataset: one uncompressed tar file. A row is one pickled member, which beats a member a field."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import webdataset

from harness import sync_folder
from workloads import Row, Workload

NAME = f"WebDataset {version('webdataset')}"
FILE = "set.tar"


def write(folder: Path, workload: Workload, rows: list[Row]) -> None:
    # A whole `mtime` spares each member an extended header.
    with webdataset.TarWriter(str(folder / FILE), encoder=False, mtime=1) as writer:
        for number, row in enumerate(rows):
            writer.write({"__key__": str(number), "row": pickle.dumps(row, pickle.HIGHEST_PROTOCOL)})
    sync_folder(folder)


def in_order(folder: Path, workload: Workload) -> Iterator[Row]:
    samples = webdataset.WebDataset(str(folder / FILE), shardshuffle=False)
    return (pickle.loads(sample["row"]) for sample in samples)
