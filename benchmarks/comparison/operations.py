"""What is measured, and the targets."""

from __future__ import annotations

from dataclasses import dataclass

from formats import BEST
from workloads import WORKLOADS

BATCH = 256
APPENDED = 100


@dataclass(frozen=True)
class Operation:
    title: str
    unit: str
    needs: str | None
    """The function that an adapter must have."""


# In the order of the report.
OPERATIONS = {
    "batches": Operation(f"shuffled batches of {BATCH}", "rows/s", "batches"),
    "shuffled": Operation("shuffled dicts", "rows/s", "shuffled"),
    "in_order": Operation("dicts in order", "rows/s", "in_order"),
    "row": Operation("`ds[i]`", "µs", "open_set"),
    "where": Operation("`list(ds.where(key=k))`", "ms", "open_set"),
    "write": Operation("write dicts, no index", "rows/s", "write"),
    "write_indexed": Operation("write dicts, one index", "rows/s", "write_indexed"),
    "append": Operation(f"append {APPENDED} rows", "ms", "append"),
    "open": Operation("open and first row", "ms", "open_set"),
    "size": Operation("size / payload", "", None),
}
# The writes leave the set that is read, and appends change it.
RUN_ORDER = (
    "write",
    "write_indexed",
    "size",
    "batches",
    "shuffled",
    "in_order",
    "row",
    "where",
    "open",
    "append",
)


@dataclass(frozen=True)
class Target:
    operation: str
    against: str
    peers: tuple[str, ...]
    """The fastest of these counts. With none, the target is an upper bound on our own figure."""
    values: tuple[float, float, float, float]

    def value(self, workload: str) -> float:
        return self.values[list(WORKLOADS).index(workload)]


_BEST, _LANCE, _MINDRECORD = ("the best", BEST), ("Lance", ("lance",)), ("MindRecord", ("mindrecord",))
TARGETS = (
    Target("batches", *_BEST, (1.4, 2.3, 4, 1.5)),
    Target("batches", *_MINDRECORD, (5, 100, 100, 100)),
    Target("shuffled", *_BEST, (2, 3, 2.5, 2)),
    Target("in_order", *_BEST, (1, 2.5, 1.2, 2)),
    Target("row", *_BEST, (0.8, 1.4, 2, 1.5)),
    Target("where", *_BEST, (2, 2.5, 5, 2)),
    Target("write", *_BEST, (1.3, 1.3, 1.3, 2)),
    Target("write_indexed", *_LANCE, (2, 1.5, 2, 0.7)),
    Target("write_indexed", *_MINDRECORD, (2, 25, 25, 40)),
    Target("append", *_LANCE, (1.5, 2, 2, 2)),
    Target("open", *_LANCE, (2, 2, 2, 2)),
    Target("size", "the payload", (), (1.01, 1.02, 0.55, 0.85)),
)
