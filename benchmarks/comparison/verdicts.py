"""Our figures against the targets, from the results that `compare.py` saves."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any

from comparison.operations import TARGETS, Target
from formats import OURS


@dataclass(frozen=True)
class Verdict:
    target: Target
    workload: str
    ratio: float
    """How many times as fast as `peer` we are, by medians. Without a peer, our size over the payload."""
    peer: str | None
    judged: bool
    """Whether all the target's peers ran."""

    @property
    def missed(self) -> bool:
        goal = self.target.value(self.workload)
        return self.judged and (self.ratio < goal if self.peer else self.ratio > goal)


def name_of(results: dict[str, Any], format_name: str) -> str:
    """Without its version."""
    return results["names"][format_name].rsplit(" ", 1)[0]


def verdicts(results: dict[str, Any]) -> list[Verdict]:
    found = []
    for target in TARGETS:
        for workload, measured in results["workloads"].items():
            if not target.peers:
                if OURS in measured["bytes"]:
                    size = measured["bytes"][OURS] / measured["payload"][OURS]
                    found.append(Verdict(target, workload, size, None, True))
                continue
            cell = measured["seconds"].get(target.operation, {})
            peers = {name: statistics.median(cell[name]) for name in target.peers if name in cell}
            if OURS in cell and peers:
                best = min(peers, key=peers.__getitem__)
                ratio = peers[best] / statistics.median(cell[OURS])
                found.append(Verdict(target, workload, ratio, best, len(peers) == len(target.peers)))
    return found
