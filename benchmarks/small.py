"""The `small` workload, Fashion-MNIST's 60,000 training rows, against MindRecord and Arrow.

Exits with 1 if a target is missed.
"""

from __future__ import annotations

import functools
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from formats import arrow, mindrecord, ours
from harness import Timing, drain, in_turns, machine, meets, options_of, print_table, scratch
from workloads import small_rows

FORMATS = {module.NAME: module for module in (ours, mindrecord, arrow)}
BATCH = 256
WRITE, BATCHES, DICTS = "write dicts, one index", f"shuffled batches of {BATCH}", "shuffled dicts"
TARGETS = [(BATCHES, mindrecord, 50), (BATCHES, arrow, 1), (DICTS, mindrecord, 50), (WRITE, mindrecord, 15)]


def check(module: ModuleType, folder: Path, rows: list[dict[str, Any]]) -> None:
    """Both ways of reading must give every row, and not in the order of writing."""
    written = [(row["image"], row["label"]) for row in rows]
    as_dicts = [(bytes(memoryview(row["image"])), int(row["label"])) for row in module.dicts(folder)]
    as_batches = [row for batch in module.batches(folder, BATCH) for row in module.batch_rows(batch)]
    for found in (as_dicts, as_batches):
        if found == written or sorted(found) != sorted(written):
            sys.exit(f"{module.NAME} did not return a shuffle of the rows that were written")


def measure(root: Path, rows: list[dict[str, Any]], rounds: int) -> dict[str, dict[str, Timing]]:
    folders = {name: root / str(number) for number, name in enumerate(FORMATS)}

    def empty(name: str) -> None:
        shutil.rmtree(folders[name], ignore_errors=True)
        folders[name].mkdir()

    def read(function: str, *arguments: int) -> dict[str, Timing]:
        def run(name: str) -> None:
            drain(getattr(FORMATS[name], function)(folders[name], *arguments))

        return in_turns({name: functools.partial(run, name) for name in FORMATS}, rounds)

    writes = {name: functools.partial(module.write, folders[name], rows) for name, module in FORMATS.items()}
    results = {WRITE: in_turns(writes, rounds, prepare=empty)}
    for name, module in FORMATS.items():
        check(module, folders[name], rows)
    return {BATCHES: read("batches", BATCH), DICTS: read("dicts"), **results}


def main() -> int:
    options = options_of(__doc__, rounds=5, rows=60_000)
    rows = small_rows(options.rows)
    with scratch(options.folder) as root:
        results = measure(root, rows, options.rounds)

    print(
        f"{machine()}\nRows a second over {len(rows):,} rows: median (slowest-fastest) of {options.rounds}.\n"
    )
    lines = [
        [what, *(one.rate_text(len(rows)) for one in by_name.values())] for what, by_name in results.items()
    ]
    print_table(["", *FORMATS], lines)
    met = [
        meets(
            f"{what}, against {peer.NAME}",
            results[what][peer.NAME].median / results[what][ours.NAME].median,
            target,
        )
        for what, peer, target in TARGETS
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
