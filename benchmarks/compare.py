"""PageRecord against its peers: every operation on every workload, in turns, with each result checked first.

Writes results.json, results.md and chart.svg. Exits with 1 if a target is missed, and with 2 on wrong data.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import sys
import time
from pathlib import Path
from typing import Any

from comparison import chart, limits, report, turns
from comparison.checks import WrongData
from comparison.operations import OPERATIONS, RUN_ORDER
from comparison.verdicts import verdicts
from comparison.worker import Worker
from formats import FORMATS, OURS, REFERENCE
from harness import machine, names_from, scratch
from workloads import WORKLOADS

MOST_REFERENCE_ROWS = 10_000
LIMIT_ROUNDS = 5


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, known in (("workloads", WORKLOADS), ("operations", OPERATIONS), ("formats", FORMATS)):
        parser.add_argument(f"--{option}", type=names_from(known), default=list(known), help=",".join(known))
    parser.add_argument("--rows", type=int, help="at most this many of each workload")
    parser.add_argument("--rounds", type=int, default=15, help="at most; slow runs get fewer")
    parser.add_argument("--folder", type=Path, default=Path("build"), help="for the sets; on a real disk")
    parser.add_argument("--output", type=Path, help="for the results; by default `bench` in the folder")
    parser.add_argument(
        "--redraw", type=Path, metavar="JSON", help="measure nothing, and report these results"
    )
    return parser.parse_args()


def rows_for(format_name: str, workload: str, most: int | None) -> int:
    size = WORKLOADS[workload].size
    if format_name in REFERENCE:
        size = min(size // 10, MOST_REFERENCE_ROWS)
    return min(size, most or size)


def measure_workload(
    workers: dict[str, Worker], workload: str, root: Path, options: argparse.Namespace
) -> tuple[dict[str, str], dict[str, Any]]:
    """The formats' names, and the figures. Seconds are for one pass, write or call."""
    loading = {
        name: worker.load(workload, rows_for(name, workload, options.rows), root / name)
        for name, worker in workers.items()
    }
    about = {name: future.result() for name, future in loading.items()}
    measured: dict[str, Any] = {
        key: {name: about[name][key] for name in about} for key in ("rows", "payload")
    }
    measured |= {"bytes": {}, "seconds": {}, "limits": {}}
    for operation in filter(options.operations.__contains__, RUN_ORDER):
        start = time.perf_counter()
        able = {name: worker for name, worker in workers.items() if operation in about[name]["operations"]}
        if operation == "size":
            measured["bytes"] = {name: worker.call("size") for name, worker in able.items()}
        else:
            measured["seconds"][operation] = turns.measure(able, operation, options.rounds)
        print(f"{workload}, {operation}: {time.perf_counter() - start:.1f} s", file=sys.stderr)
    if ours := about.get(OURS):
        rounds = min(options.rounds, LIMIT_ROUNDS)
        measured["limits"] = limits.measure(root, options.operations, ours["payload"], ours["rows"], rounds)
    return {name: about[name]["name"] for name in about}, measured


def save(results: dict[str, Any], output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.json").write_text(json.dumps(results, indent=1) + "\n")


def measure(options: argparse.Namespace, output: Path) -> dict[str, Any]:
    start = time.perf_counter()
    results: dict[str, Any] = {"machine": machine(), "workloads": {}}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(name)) for name in options.formats}
        for workload in options.workloads:
            with scratch(options.folder.resolve()) as root:
                results["names"], results["workloads"][workload] = measure_workload(
                    workers, workload, root, options
                )
            results["duration"] = time.perf_counter() - start
            # After each workload, so that a run that is stopped keeps what it has.
            save(results, output)
    return results


def main() -> int:
    options = parse_options()
    output = options.output or options.folder / "bench"
    try:
        results = json.loads(options.redraw.read_text()) if options.redraw else measure(options, output)
    except WrongData as error:
        print(error, file=sys.stderr)
        return 2
    text = report.markdown(results)
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.md").write_text(text, encoding="utf-8")
    (output / "chart.svg").write_text(chart.svg(results), encoding="utf-8")
    print(text)
    return 1 if any(one.missed for one in verdicts(results)) else 0


if __name__ == "__main__":
    sys.exit(main())
