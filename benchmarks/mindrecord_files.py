"""MindSpore's own files: reading them against its MindDataset, and writing them against its FileWriter.

MindSpore has two workers. Where values differ in size, each of its ways to get 256 rows together is timed,
and the fastest counts. `--rows` caps each workload. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import mindspore
import numpy as np
from mindspore import dataset as their_dataset
from mindspore import mindrecord as their_mindrecord

import pagerecord as pr
from harness import Timing, drain, in_turns, machine, meets, options_of, print_table, scratch, sync_folder
from pagerecord import mindrecord as our_mindrecord
from workloads import WORKLOADS, Workload

Row: TypeAlias = dict[str, Any]

BATCH = 256
READ_TARGETS = {"small": 20, "tokens": 20, "images": 3}
WRITE_TARGET = 10
FILE = "set.mindrecord"
THEM = f"MindSpore {mindspore.__version__}"
OPEN, DROP_IN = "`pr.open`, `batch`", "`pagerecord.mindrecord.MindDataset`, `batch`"
STACKED, PADDED, LISTED = (f"{THEM}, {way}" for way in ("`batch`", "`padded_batch`", "rows put in lists"))
OUR_WRITER, THEIR_WRITER = "`pagerecord.mindrecord.FileWriter`", f"{THEM}, `FileWriter`"
# `batch` stacks arrays of one shape only, but MindSpore's bytes are strings, which may differ in length.
WAYS = {
    "small": (OPEN, DROP_IN, STACKED),
    "tokens": (OPEN, PADDED, LISTED),
    "images": (OPEN, STACKED, LISTED),
}


def write(module: Any, folder: Path, workload: Workload, calls: Iterable[list[Row]]) -> None:
    writer = module.FileWriter(str(folder / FILE))
    writer.add_schema(workload.schema)
    writer.add_index([workload.key])
    for rows in calls:
        writer.write_raw_data(rows)
    writer.commit()
    sync_folder(folder)


def in_lists(rows: Iterable[Any], size: int) -> Iterator[list[Any]]:
    # A generator, because MindSpore's iterator raises if it is asked again after its end.
    remaining = (row for row in rows)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def batches(way: str, folder: Path) -> Iterable[Any]:
    """Opens the set, and gives all of it in a shuffled order."""
    if way == OPEN:
        return pr.open(folder / FILE).shuffle().batch(BATCH)
    module = our_mindrecord if way == DROP_IN else their_dataset
    dataset = module.MindDataset(str(folder / FILE), num_parallel_workers=2, shuffle=True)
    if way == PADDED:
        dataset = dataset.padded_batch(BATCH, pad_info={})
    elif way != LISTED:
        dataset = dataset.batch(BATCH)
    elements = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    return in_lists(elements, BATCH) if way == LISTED else elements


def rows_of(batch: Any) -> list[Row]:
    if isinstance(batch, list):
        return batch
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def digest(workload: Workload, row: Row, padded: bool = False) -> bytes:
    """With `padded`, zeros at the end of a value do not count, since they cannot be told from padding."""
    parts = []
    for name, spec in workload.schema.items():
        value = row[name]
        if spec["type"] != "bytes" and "shape" not in spec:
            parts.append(str(value).encode())
            continue
        data = value if isinstance(value, bytes) else np.asarray(value).tobytes()
        parts.append(data.rstrip(b"\0") if padded else data)
    return hashlib.blake2b(b"".join(len(part).to_bytes(8, "little") + part for part in parts)).digest()


def check(way: str, folder: Path, workload: Workload, rows: Callable[[], Iterable[Row]]) -> None:
    """It must give every row, in full batches, and not in the order of writing."""
    padded = way in (STACKED, PADDED, LISTED)
    written = [digest(workload, row, padded) for row in rows()]
    read = [[digest(workload, row, padded) for row in rows_of(batch)] for batch in batches(way, folder)]
    found = list(itertools.chain.from_iterable(read))
    if found == written or sorted(found) != sorted(written) or any(len(one) != BATCH for one in read[:-1]):
        sys.exit(f"{way} did not return batches of a shuffle of the rows that were written")


def measure_reading(folder: Path, name: str, count: int, rounds: int) -> dict[str, Timing]:
    workload = WORKLOADS[name]
    rows = functools.partial(workload.rows, count)
    write(their_mindrecord, folder, workload, in_lists(rows(), 1000))
    for way in WAYS[name]:
        check(way, folder, workload, rows)

    def read(way: str) -> None:
        drain(batches(way, folder))

    return in_turns({way: functools.partial(read, way) for way in WAYS[name]}, rounds)


def measure_writing(root: Path, count: int, rounds: int) -> dict[str, Timing]:
    workload = WORKLOADS["small"]
    rows = list(workload.rows(count))
    modules = {OUR_WRITER: our_mindrecord, THEIR_WRITER: their_mindrecord}
    folders = {name: root / str(number) for number, name in enumerate(modules)}
    runs = {
        name: functools.partial(write, modules[name], folders[name], workload, [rows]) for name in modules
    }

    def empty(name: str) -> None:
        shutil.rmtree(folders[name], ignore_errors=True)
        folders[name].mkdir()

    for name, run in runs.items():
        empty(name)
        run()
        reader = their_mindrecord.FileReader(str(folders[name] / FILE))
        if list(reader.get_next()) != rows:
            sys.exit(f"MindSpore did not read from {name} the rows that were written")
        reader.close()
    return in_turns(runs, rounds, prepare=empty)


def main() -> int:
    options = options_of(__doc__, rounds=5, rows=max(WORKLOADS[name].size for name in READ_TARGETS))
    counts = {name: min(options.rows, WORKLOADS[name].size) for name in READ_TARGETS}
    results = []
    for name, target in READ_TARGETS.items():
        with scratch(options.folder) as folder:
            timings = measure_reading(folder, name, counts[name], options.rounds)
        results.append((f"shuffled batches of {BATCH}", name, timings, OPEN, target))
    with scratch(options.folder) as folder:
        timings = measure_writing(folder, counts["small"], options.rounds)
    results.append(("write dicts, one index", "small", timings, OUR_WRITER, WRITE_TARGET))

    print(f"{machine()}\nRows a second: median (slowest-fastest) of {options.rounds}.\n")
    lines = [
        [what, f"{name}, {counts[name]:,} rows", way, timing.rate_text(counts[name])]
        for what, name, timings, *_ in results
        for way, timing in timings.items()
    ]
    print_table(["", "workload", "by", "rows a second"], lines)
    met = []
    for what, name, timings, ours, target in results:
        seconds, fastest = min((one.median, way) for way, one in timings.items() if way.startswith(THEM))
        met.append(meets(f"{name}: {what}, against {fastest}", seconds / timings[ours].median, target))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
