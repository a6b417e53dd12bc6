"""How costs grow with a set's rows, shards and commits. Exits with 1 if a limit is passed. Linux only.

Rows are a rising int64 id and a scattered int32 label, both indexed, and a float32. Each figure but the write
is from fresh processes, which the cases get in turns, with the files in the page cache. It may be 3x that of
the smallest case; a query on the label may be that much for each shard. Writing may grow as n log n.
"""

from __future__ import annotations

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pagerecord as pr
from comparison.report import digits
from growth_probe import columns_of
from harness import machine, names_from, print_table, scratch


@dataclass(frozen=True)
class Case:
    rows: int
    shards: int = 1
    commits: int = 1

    def scaled(self, scale: float) -> Case:
        return Case(*(max(1, round(count * scale)) for count in (self.rows, self.shards, self.commits)))

    @property
    def title(self) -> str:
        counts = {"rows": self.rows, "shards": self.shards, "commits": self.commits}
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count > 1)


SMALLEST = "1M"
CASES = {
    SMALLEST: Case(10**6),
    "10M": Case(10**7),
    "100M": Case(10**8),
    "shards": Case(10**6, shards=1000),
    "commits": Case(10**6, commits=10_000),
}
FIGURES = {
    "open": "open, ms",
    "batch": "open and first shuffled batch, ms",
    "first id": "first query on the id, ms",
    "id": "later queries on the id, ms",
    "first label": "first query on the label, ms",
    "label": "later queries on the label, ms",
    "memory": "private memory, MB",
    "write": "write, s",
}
SCHEMA = {"id": {"type": "int64"}, "label": {"type": "int32"}, "score": {"type": "float32"}}
ROW_BYTES = 16
ROWS_A_CALL = 10**6
GROWTH = 3


def write(folder: Path, case: Case) -> float:
    """Seconds, which include making the columns."""
    folder.mkdir()
    step = min(ROWS_A_CALL, -(-case.rows // case.commits))
    start = time.perf_counter()
    with pr.FileWriter(folder / "set.prec", shard_num=case.shards) as writer:
        writer.add_schema(SCHEMA)
        writer.add_index(["id", "label"])
        if case.shards > 1:
            # Shards take turns by row group, so the default size would leave most of them empty.
            writer.set_page_size(max(1024, case.rows // case.shards * ROW_BYTES))
        for first in range(0, case.rows, step):
            writer.write_columns(columns_of(np.arange(first, min(first + step, case.rows))))
            if case.commits > 1 and first + step < case.rows:
                writer.commit(keep_open=True)
    return time.perf_counter() - start


def probe(warm_up: Path, folder: Path, seed: int) -> dict[str, float]:
    script = Path(__file__).with_name("growth_probe.py")
    command = [sys.executable, script, warm_up / "set.prec", folder / "set.prec", str(seed)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(root: Path, cases: dict[str, Case], rounds: int) -> dict[str, dict[str, list[float]]]:
    figures: dict[str, dict[str, list[float]]] = {name: {figure: [] for figure in FIGURES} for name in cases}
    write(root / "warm-up", Case(1000))
    for name, case in cases.items():
        figures[name]["write"].append(write(root / name, case))
        print(f"wrote {case.title} in {figures[name]['write'][0]:.1f} s", file=sys.stderr)
        # Every write is judged against the smallest, so one slow or lucky run of that must not decide.
        figures[SMALLEST]["write"].append(write(root / f"after {name}", cases[SMALLEST]))
    for seed in range(rounds):
        for name in cases:
            for figure, value in probe(root / "warm-up", root / name, seed).items():
                figures[name][figure].append(value)
    return figures


def limit_of(figure: str, case: Case, smallest: Case) -> float | None:
    if figure != "write":
        return GROWTH * (case.shards if figure.endswith("label") else 1)
    if case.rows == smallest.rows:
        return None
    return case.rows * math.log(case.rows) / (smallest.rows * math.log(smallest.rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="where to write; on a real disk")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cases", type=names_from(CASES), default=list(CASES), help=",".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows, shards and commits")
    options = parser.parse_args()
    if not 0.001 <= options.scale <= 1:
        parser.error("--scale must be from 0.001 to 1")
    cases = {name: CASES[name].scaled(options.scale) for name in (SMALLEST, *options.cases)}
    with scratch(options.folder) as root:
        figures = measure(root, cases, options.rounds)

    lines, met = [], True
    for figure, title in FIGURES.items():
        for name, case in cases.items():
            values = figures[name][figure]
            middle = statistics.median(values)
            ratio = middle / statistics.median(figures[SMALLEST][figure])
            spread = f" ({digits(min(values))}-{digits(max(values))})" if len(values) > 1 else ""
            verdict = "" if name == SMALLEST else f"{digits(ratio)}x"
            if verdict and (limit := limit_of(figure, case, cases[SMALLEST])):
                verdict += f" (limit {digits(limit)}x){'' if ratio <= limit else ' MISSED'}"
                met = met and ratio <= limit
            lines.append([title if name == SMALLEST else "", case.title, digits(middle) + spread, verdict])
    print(f"{machine()}\nMedian (range) of {options.rounds} processes.\n")
    print_table(["", "set", "measured", "over the smallest"], lines)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
