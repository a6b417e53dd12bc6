"""Peak private memory while a large set is written from a generator, with an index, and read shuffled.

Each step runs in a process of its own, whose anonymous memory (RssAnon, the interpreter included) is sampled
from outside every 2 ms. Mapped file pages are not private: they are the kernel's cache. Linux only.
Exits with 1 if a limit is passed.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pagerecord as pr
from harness import machine, print_table, scratch

SCHEMA = {"name": {"type": "string"}, "label": {"type": "int32"}, "data": {"type": "bytes"}}
VALUE_SIZES = {"small": 784, "images": 110_000}
LIMITS_MB = {"write": 300, "batches": 200, "dicts": 200}


def generate(count: int, size: int) -> Iterator[dict[str, Any]]:
    noise = np.random.default_rng(0).bytes(size + 4096)
    for row in range(count):
        yield {"name": f"{row}.jpg", "label": row % 1000, "data": noise[row % 4096 : row % 4096 + size]}


def run_step(step: str, path: str, count: int, size: int) -> None:
    if step == "write":
        pr.write(path, generate(count, size), SCHEMA, index=["label"])
        return
    shuffled = pr.open(path).shuffle()
    if step == "batches":
        labels = sum(int(batch["label"].sum()) for batch in shuffled.batch(256))
    else:
        labels = sum(row["label"] for row in shuffled)
    if labels != sum(row % 1000 for row in range(count)):
        sys.exit("the epoch did not hold each row once")


def measure(step: str, path: Path, count: int, size: int) -> tuple[float, float]:
    """Peak megabytes, and seconds."""
    call = f"import memory; memory.run_step({step!r}, {str(path.resolve())!r}, {count}, {size})"
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, "-c", call], cwd=Path(__file__).parent) as child:
        while child.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = max(peak, int(found[1]) * 1024)
            time.sleep(0.002)
    if child.returncode:
        sys.exit(f"the {step} step failed")
    return peak / 1e6, time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="where to write; on a real disk")
    parser.add_argument("--gigabytes", type=float, default=5)
    options = parser.parse_args()
    lines, met = [], True
    for workload, size in VALUE_SIZES.items():
        count = int(options.gigabytes * 1e9 / size)
        with scratch(options.folder) as folder:
            peaks = {step: measure(step, folder / "set.prec", count, size) for step in LIMITS_MB}
        met = met and all(peaks[step][0] < limit for step, limit in LIMITS_MB.items())
        cells = (f"{megabytes:.0f} MB, {seconds:.1f} s" for megabytes, seconds in peaks.values())
        lines.append([f"{workload}: {count:,} rows of {size:,} bytes", *cells])
    print(f"{machine()}\nPeak private memory for {options.gigabytes:g} GB.\n")
    print_table(["", *(f"{step} (limit {limit} MB)" for step, limit in LIMITS_MB.items())], lines)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
