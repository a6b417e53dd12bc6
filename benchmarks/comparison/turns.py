"""Who runs when, and how often."""

from __future__ import annotations

import statistics
from collections.abc import Mapping

from comparison.operations import TARGETS
from comparison.worker import Worker
from formats import BEST, OURS

SLOW = 2.0
"""Seconds for one run, from which a peer gets no rounds beyond its budget."""
BUDGET = 0.7
"""Seconds of timed runs for one format in one cell."""
DECIDING_ROUNDS = 5
"""Beyond the budget, for us and for each peer that may decide a target."""
CLOSE = 1.3


def _check_counts(name: str, seconds: float) -> bool:
    """A check is the warm-up, unless it is so long that keeping its output hardly adds to it."""
    return name != OURS and seconds > (5 if name in BEST else 3)


def _may_decide(name: str, operation: str, seconds: Mapping[str, list[float]]) -> bool:
    medians = {one: statistics.median(times) for one, times in seconds.items() if times}
    groups = [target.peers for target in TARGETS if target.operation == operation and name in target.peers]
    return medians[name] < SLOW and any(
        min(seconds[name]) <= CLOSE * min(medians[peer] for peer in peers if peer in medians)
        for peers in groups
    )


def measure(workers: Mapping[str, Worker], operation: str, rounds: int) -> dict[str, list[float]]:
    """Checks each format, then times them in turns, so that a slow spell of the machine hits all alike."""
    checks = {name: worker.call("check", operation) for name, worker in workers.items()}
    seconds = {name: [one] if _check_counts(name, one) else [] for name, one in checks.items()}

    def wanted(name: str) -> bool:
        done = seconds[name]
        if len(done) >= rounds:
            return False
        return sum(done) < BUDGET or (
            len(done) < DECIDING_ROUNDS and (name == OURS or _may_decide(name, operation, seconds))
        )

    for number in range(rounds):
        # Each round starts one further on, so that nobody always runs first.
        names = list(filter(wanted, workers))
        start = number % max(len(names), 1)
        for name in names[start:] + names[:start]:
            seconds[name].append(workers[name].call("run", operation))
    for worker in workers.values():
        worker.call("close")
    return seconds
