"""The time from opening a set to its first shuffled batch: at an epoch's start, and resumed far into it."""

from __future__ import annotations

import json
import sys
from typing import Any

import numpy as np

import pagerecord as pr
from harness import in_turns, machine, options_of, print_table, scratch

BATCH = 250
# For parsing and checking the state, and for the spread between two runs of the same work.
ALLOWANCE = 1.1


def main() -> int:
    options = options_of(__doc__, rounds=101, rows=10_000_000)
    steps = options.rows // BATCH
    with scratch(options.folder) as folder:
        ids = np.arange(options.rows * 6 // 5)
        pr.write(folder / "set.prec", {"id": ids, "label": (ids % 1000).astype(np.int32)})

        def first_batch(state: str | None) -> Any:
            batches = iter(pr.open(folder / "set.prec").shuffle().batch(BATCH))
            if state is not None:
                batches.load_state_dict(json.loads(state))
            return next(batches)

        running = iter(pr.open(folder / "set.prec").shuffle().batch(BATCH))
        for _ in range(steps):
            next(running)
        saved = json.dumps(running.state_dict())
        if not np.array_equal(first_batch(saved)["id"], next(running)["id"]):
            sys.exit("the resumed pass differs from the one that went on")
        runs = {
            "start": lambda: first_batch(None),
            f"resume at row {steps * BATCH:,}": lambda: first_batch(saved),
        }
        timings = in_turns(runs, options.rounds)
    print(
        f"{machine()}\nMilliseconds to the first batch of {len(ids):,} rows, over {options.rounds} rounds.\n"
    )
    lines = [
        [name, *(f"{seconds * 1000:.1f}" for seconds in (one.median, min(one.seconds), max(one.seconds)))]
        for name, one in timings.items()
    ]
    print_table(["", "median", "fastest", "slowest"], lines)
    start, resume = (one.median for one in timings.values())
    print(f"resuming costs {resume / start:.2f}x starting (target 1x; up to {ALLOWANCE}x passes)")
    return 0 if resume <= start * ALLOWANCE else 1


if __name__ == "__main__":
    sys.exit(main())
