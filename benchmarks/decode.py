"""JPEG decode, random crop and batch, against a PyTorch DataLoader over image files with Pillow."""

from __future__ import annotations

import itertools
import os
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import pagerecord as pr
from harness import drain, in_turns, meets, options_of, print_rates, scratch
from workloads import photo_jpegs

SIDE = 224
BATCH = 64
CORES = len(os.sched_getaffinity(0))


class Files(Dataset):
    """Pillow at its best: no needless conversion, and the crop comes before the copy to an array."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> dict[str, Any]:
        with Image.open(self.paths[number]) as image:
            top, left = random.randint(0, image.height - SIDE), random.randint(0, image.width - SIDE)
            cut = image.crop((left, top, left + SIDE, top + SIDE))
        pixels = np.array(cut if cut.mode == "RGB" else cut.convert("RGB"))
        return {"image": torch.from_numpy(pixels), "label": number}


def crop(row: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    image = row["image"]
    top, left = int(rng.random() * (len(image) - SIDE + 1)), int(rng.random() * (image.shape[1] - SIDE + 1))
    return {**row, "image": image[top : top + SIDE, left : left + SIDE].copy()}


def is_window(part: np.ndarray, whole: np.ndarray) -> bool:
    corners = np.argwhere((whole == part[0, 0]).all(axis=2))
    return any(np.array_equal(whole[top : top + SIDE, left : left + SIDE], part) for top, left in corners)


def check(name: str, batches: Any, paths: list[Path]) -> None:
    """Every image must come once, with exactly Pillow's pixels."""
    seen = []
    for batch in batches:
        seen += batch["label"].tolist()
        with Image.open(paths[int(batch["label"][0])]) as image:
            if not is_window(batch["image"][0].numpy(), np.asarray(image)):
                sys.exit(f"{name} returned other pixels")
    if sorted(seen) != list(range(len(paths))):
        sys.exit(f"{name} did not return each image once")


def main() -> int:
    options = options_of(__doc__, rounds=7, rows=2048)
    with scratch(options.folder) as folder:
        paths = [folder / f"{number}.jpg" for number in range(options.rows)]
        for path, data in zip(paths, photo_jpegs(options.rows), strict=True):
            path.write_bytes(data)
        pr.write(
            folder / "set.prec", ({"image": path.read_bytes(), "label": n} for n, path in enumerate(paths))
        )
        size = sum(path.stat().st_size for path in paths) // len(paths)

        source = pr.open(folder / "set.prec").shuffle()
        crops = {
            f"decode(crop={SIDE})": source.decode(crop=SIDE),
            "decode().random_map(crop)": source.decode().random_map(crop, threads=CORES),
        }
        ours = {name: rows.batch(BATCH).prefetch(2).to_torch() for name, rows in crops.items()}
        # Its workers are started by the check, and not timed.
        theirs = DataLoader(Files(paths), BATCH, shuffle=True, num_workers=CORES, persistent_workers=True)
        loaders = {f"DataLoader, {CORES} workers": theirs, **ours}
        for name, loader in loaders.items():
            check(name, loader, paths)
        epochs = itertools.count(1)
        runs = {name: lambda loader=loader: drain(loader) for name, loader in loaders.items()}
        timings = in_turns(runs, options.rounds, prepare=lambda _: source.set_epoch(next(epochs)))
    print(f"JPEGs of 500 x 375 pixels and {size:,} bytes on average.")
    print_rates(timings, options.rows)
    baseline, measured, whole = (one.median for one in timings.values())
    print(f"decoding whole images first, against a DataLoader: {baseline / whole:.2f}x")
    return 0 if meets("decode, crop and batch, against a DataLoader", baseline / measured, 1.3) else 1


if __name__ == "__main__":
    sys.exit(main())
