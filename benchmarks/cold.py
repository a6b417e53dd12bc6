"""Passes in batches over a set that is not in the page cache, against the disk's own rates on the same file.

The cache is dropped before each run, and a pass includes its open. The set fits in memory, so a pass reads
each page from the disk once. A cache below the kernel, such as a virtual machine's host's, is out of reach.
`--rows` caps each workload. There is no target. Linux only.
"""

from __future__ import annotations

import functools
import itertools
import mmap
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import page_cache
import pagerecord as pr
from comparison.checks import Checker
from harness import drain, in_turns, machine, options_of, print_table, scratch
from workloads import WORKLOADS, Row

BATCH = 256
# Ten times its usual size, `small` is about as large as `images`, and far larger than any read-ahead.
ROWS = {"images": 5000, "small": 600_000}
BLOCK_BYTES = 4 << 20
MOST_RANDOM_READS = 10_000
DEPTH = 16
SEQUENTIAL, RANDOM, DEEP = "disk: in order", "disk: random rows", f"disk: random rows, {DEPTH} threads"


def rows_of(name: str, count: int) -> Iterator[Row]:
    """Each further copy of the workload has its images rotated, so that no value repeats."""
    rows = list(WORKLOADS[name].rows(count))
    copies = (
        {**row, "image": row["image"][turn:] + row["image"][:turn]}
        for turn in itertools.count()
        for row in rows
    )
    return itertools.islice(copies, count)


def read_in_order(path: Path) -> None:
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)
        while file.readinto(buffer):
            pass


def read_at(path: Path, offsets: list[int], size: int, threads: int) -> None:
    with path.open("rb", buffering=0) as file, ThreadPoolExecutor(threads) as pool:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)

        def read(first: int) -> None:
            buffers = [bytearray(size)]
            for offset in offsets[first::threads]:
                os.preadv(file.fileno(), buffers, offset)

        drain(pool.map(read, range(threads)))


def random_offsets(file_size: int, size: int) -> list[int]:
    """No two reads share a page, so each goes to the disk."""
    step = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    return (np.random.default_rng(0).permutation(file_size // step)[:MOST_RANDOM_READS] * step).tolist()


def measure(folder: Path, name: str, count: int, rounds: int) -> list[list[str]]:
    workload, path, rows = WORKLOADS[name], folder / "set.prec", list(rows_of(name, count))
    pr.write(path, rows, workload.schema)
    checker = Checker(workload, rows)
    del rows
    file_size = path.stat().st_size
    row_size = file_size // count
    block = max(1, min(BLOCK_BYTES // row_size, count // 32))
    orders: dict[str, Callable[[pr.Reader], pr.Dataset]] = {
        "in order": lambda reader: reader,
        f"`shuffle(block={block})`": lambda reader: reader.shuffle(block=block),
        "`shuffle()`": lambda reader: reader.shuffle(),
    }
    for order, arrange in orders.items():
        with pr.open(path) as reader:
            checker.batches(arrange(reader).batch(BATCH), BATCH, shuffled=order != "in order")

    def read(order: str) -> None:
        with pr.open(path) as reader:
            drain(orders[order](reader).batch(BATCH))

    offsets = random_offsets(file_size, row_size)
    runs = {
        SEQUENTIAL: functools.partial(read_in_order, path),
        RANDOM: functools.partial(read_at, path, offsets, row_size, 1),
        DEEP: functools.partial(read_at, path, offsets, row_size, DEPTH),
        **{order: functools.partial(read, order) for order in orders},
    }
    timings = in_turns(runs, rounds, prepare=lambda _: page_cache.drop(folder.iterdir()))
    counts = {run: len(offsets) if run in (RANDOM, DEEP) else count for run in runs}
    rates = {run: counts[run] / timings[run].median for run in runs}
    disk = (rates[SEQUENTIAL], max(rates[RANDOM], rates[DEEP]))
    return [
        [
            f"{name}: {count:,} rows, {file_size / 1e6:.0f} MB",
            run,
            timings[run].rate_text(counts[run]),
            f"{rates[run] * row_size / 1e6:,.0f}",
            *(f"{rates[run] / limit:.2f}x" if run in orders else "" for limit in disk),
        ]
        for run in runs
    ]


def main() -> int:
    options = options_of(__doc__, rounds=3, rows=max(ROWS.values()))
    lines = []
    for name, count in ROWS.items():
        with scratch(options.folder) as folder:
            lines += measure(folder, name, min(count, options.rows), options.rounds)
    print(f"{machine()}\nFrom an empty page cache: median (slowest-fastest) of {options.rounds}.\n")
    print_table(["set", "read", "rows a second", "MB/s", "over disk in order", "over disk at random"], lines)
    return 0


if __name__ == "__main__":
    sys.exit(main())
