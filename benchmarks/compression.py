"""What `"compression": "zstd"` saves and costs, on text and on segmentation masks. It has no target."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np

import pagerecord as pr
from harness import drain, in_turns, machine, options_of, print_table, scratch

SIDE = 256
BATCH = 64


def texts(count: int) -> list[str]:
    """100 to 600 words each, drawn by Zipf's law from 5,000."""
    rng = np.random.default_rng(0)
    letters = np.array(list("etaoinshrdlucmfw"))
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(5000)])
    return [" ".join(words[rng.zipf(1.2, rng.integers(100, 600)) % len(words)]) for _ in range(count)]


def masks(count: int) -> list[np.ndarray]:
    """Six discs each, of 20 classes, on a background."""
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:SIDE, :SIDE]
    made = [np.zeros((SIDE, SIDE), np.uint8) for _ in range(count)]
    for mask in made:
        for top, left, radius in rng.integers(10, [SIDE, SIDE, SIDE // 3], (6, 3)):
            mask[(y - top) ** 2 + (x - left) ** 2 < radius**2] = rng.integers(1, 21)
    return made


def measure(folder: Path, name: str, spec: dict[str, Any], values: list[Any], rounds: int) -> list[list[str]]:
    rows = [{"value": value, "label": number} for number, value in enumerate(values)]
    specs = {"plain": spec, "zstd": {**spec, "compression": "zstd"}}
    paths = {kind: folder / f"{name}-{kind}.prec" for kind in specs}
    operations = [
        lambda kind: pr.write(
            paths[kind], rows, {"value": specs[kind], "label": {"type": "int32"}}, overwrite=True
        ),
        lambda kind: drain(pr.open(paths[kind]).shuffle()),
        lambda kind: drain(pr.open(paths[kind]).shuffle().batch(BATCH)),
    ]
    timings = [
        in_turns({kind: lambda kind=kind, run=run: run(kind) for kind in specs}, rounds) for run in operations
    ]
    for row, value in zip(pr.open(paths["zstd"]), values, strict=True):
        if not np.array_equal(row["value"], value):
            sys.exit(f"the compressed {name} differ from those written")
    return [
        [f"{name}, {kind}", f"{path.stat().st_size:,}", *(one[kind].rate_text(len(rows)) for one in timings)]
        for kind, path in paths.items()
    ]


def main() -> int:
    options = options_of(__doc__, rounds=7, rows=10_000)
    with scratch(options.folder) as folder:
        lines = measure(folder, "texts", {"type": "string"}, texts(options.rows), options.rounds)
        spec = {"type": "uint8", "shape": [SIDE, SIDE]}
        lines += measure(folder, "masks", spec, masks(options.rows), options.rounds)
    print(machine())
    print(f"Rows a second over {options.rows:,} rows: median (slowest-fastest) of {options.rounds}.\n")
    print_table(["", "bytes", "writing", "shuffled rows", f"shuffled batches of {BATCH}"], lines)
    return 0


if __name__ == "__main__":
    sys.exit(main())
