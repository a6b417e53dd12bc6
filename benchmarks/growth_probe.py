"""What `growth.py` runs in a fresh process: it measures one set once, and prints the figures as JSON.

Arguments: a tiny set to warm up on, the set, and a seed.
"""

from __future__ import annotations

import json
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

import pagerecord as pr

BATCH = 256
QUERIES, QUERY_SECONDS = 100, 0.5


def columns_of(ids: np.ndarray) -> dict[str, np.ndarray]:
    """Labels are distinct and scattered, so that no page's minimum and maximum rule one out."""
    labels = (ids * 2_654_435_761) & 0x7FFFFFFF
    labels = ((labels ^ (labels >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    return {"id": ids, "label": labels.astype(np.int32), "score": (labels / 2**31).astype(np.float32)}


def private_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def query_seconds(reader: pr.Reader, field: str, rng: np.random.Generator) -> list[float]:
    columns, seconds = columns_of(rng.integers(len(reader), size=QUERIES)), []
    for number in range(QUERIES):
        row: dict[str, Any] = {name: column[number].item() for name, column in columns.items()}
        start = time.perf_counter()
        found = list(reader.where(**{field: row[field]}))
        seconds.append(time.perf_counter() - start)
        if found != [row]:
            sys.exit(f"the query for {field} = {row[field]} gave {found}")
        if number >= 3 and sum(seconds) > QUERY_SECONDS:
            break
    return seconds


def probe(path: str, seed: int) -> dict[str, float]:
    start = time.perf_counter()
    reader = pr.open(path)
    seconds = {"open": time.perf_counter() - start}
    batches = iter(reader.shuffle(seed).batch(BATCH))
    batch = next(batches)
    seconds["batch"] = time.perf_counter() - start
    memory = [private_megabytes()]
    if any(not np.array_equal(batch[name], column) for name, column in columns_of(batch["id"]).items()):
        sys.exit("the batch has other rows than were written")
    batches.close()
    reader.close()
    for field in ("id", "label"):
        with pr.open(path) as reader:
            first, *later = query_seconds(reader, field, np.random.default_rng([seed, len(field)]))
            memory.append(private_megabytes())
        seconds |= {f"first {field}": first, field: statistics.median(later)}
    return {name: one * 1000 for name, one in seconds.items()} | {"memory": max(memory)}


if __name__ == "__main__":
    # Imports and thread starts cost every case the same, and would hide growth.
    probe(sys.argv[1], 0)
    print(json.dumps(probe(sys.argv[2], int(sys.argv[3]))))
