"""Batches of the `images` workload delivered to a GPU: against a DataLoader over files with `pin_memory`, and
against bare copies from pinned memory. Without a GPU it says so and measures nothing.
"""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import pagerecord as pr
from harness import drain, in_turns, meets, options_of, print_rates, scratch
from workloads import image_rows

BATCH = 256
WORKERS = min(len(os.sched_getaffinity(0)), 8)
OURS, THEIRS, BARE = "PageRecord", f"DataLoader, {WORKERS} workers", "copies from pinned memory"


class Files(Dataset):
    def __init__(self, paths: list[Path], labels: list[int]) -> None:
        self.paths, self.labels = paths, labels

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> tuple[torch.Tensor, int]:
        return torch.from_numpy(np.fromfile(self.paths[number], np.uint8)), self.labels[number]


def collate(rows: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The same layout as ours: all bytes in one tensor, their offsets, and the labels."""
    images, labels = zip(*rows, strict=True)
    return torch.cat(images), torch.tensor([0, *itertools.accumulate(map(len, images))]), torch.tensor(labels)


def measure(folder: Path, rows: int, rounds: int, device: torch.device) -> dict[str, Any]:
    cuda = device.type == "cuda"
    pr.write(folder / "set.prec", image_rows(rows))
    reader = pr.open(folder / "set.prec")
    paths = [folder / f"{number}.bin" for number in range(rows)]
    expected = 0
    for path, row in zip(paths, reader, strict=True):
        path.write_bytes(row["image"])
        expected += int(np.frombuffer(row["image"], np.uint8).sum())
    files = Files(paths, reader.column("label").tolist())
    loader = DataLoader(
        files, BATCH, True, num_workers=WORKERS, collate_fn=collate, pin_memory=cuda, persistent_workers=True
    )
    ours = reader.shuffle().batch(BATCH).to_torch(device)
    sizes = [len(batch["image"].values) for batch in reader.batch(BATCH)]
    pinned = torch.zeros(max(sizes), dtype=torch.uint8, pin_memory=cuda)

    def theirs() -> Iterator[torch.Tensor]:
        for batch in loader:
            yield [tensor.to(device, non_blocking=True) for tensor in batch][0]  # noqa: RUF015

    def finish(images: Iterable[torch.Tensor]) -> None:
        drain(images)
        if cuda:
            torch.cuda.synchronize()

    passes = {
        OURS: lambda: (batch["image"]["values"] for batch in ours),
        THEIRS: theirs,
        BARE: lambda: (pinned[:size].to(device, non_blocking=True, copy=True) for size in sizes),
    }
    for name in (OURS, THEIRS):
        if sum(int(images.sum()) for images in passes[name]()) != expected:
            sys.exit(f"{name} delivered other bytes than were written")
    epochs = itertools.count(1)
    runs = {name: lambda make=make: finish(make()) for name, make in passes.items()}
    return in_turns(runs, rounds, prepare=lambda _: ours.set_epoch(next(epochs)))


def main() -> int:
    options = options_of(__doc__, rounds=7, rows=5000)
    if not torch.cuda.is_available():
        print("The GPU benchmark did not run: PyTorch finds no GPU.")
        return 0
    with scratch(options.folder) as folder:
        timings = measure(folder, options.rows, options.rounds, torch.device("cuda"))
    print(torch.cuda.get_device_name())
    print_rates(timings, options.rows)
    print(f"share of the bare copy rate: {timings[BARE].median / timings[OURS].median:.0%}")
    return (
        0 if meets("delivery, against a DataLoader", timings[THEIRS].median / timings[OURS].median, 2) else 1
    )


if __name__ == "__main__":
    sys.exit(main())
