"""Consecutive rows as dicts of arrays."""

from __future__ import annotations

from typing import Any

from .._arguments import whole_number
from ..errors import UsageError
from .dataset import Dataset
from .plan import Plan, Positions


class Batch(Dataset):
    def __init__(self, source: Dataset, size: int, drop_remainder: bool) -> None:
        self._source = source
        self._size = whole_number("the batch size", size, 1)
        self._drop_remainder = bool(drop_remainder)
        self._epoch = source._epoch

    def __len__(self) -> int:
        rows = len(self._source)
        return rows // self._size if self._drop_remainder else -(-rows // self._size)

    def _plan(self, epoch: int) -> Plan:
        return _Batches(self._source._plan(epoch), self._size, len(self))

    def __repr__(self) -> str:
        return f"{self._source!r}.batch({self._size})"


class _Batches(Plan):
    step = 1

    def __init__(self, source: Plan, rows: int, size: int) -> None:
        self._source = source
        self._rows = rows
        self.size = size

    def elements(self, positions: Positions) -> list[Any]:
        start = int(positions[0]) * self._rows
        return [self._source.batch(range(start, min(start + self._rows, self._source.size)))]

    def batch(self, positions: Positions) -> Any:
        raise UsageError("these are batches already")
