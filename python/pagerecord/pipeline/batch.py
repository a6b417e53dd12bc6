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
        return f"{self._source!r}.batch({self._size}{', drop_remainder=True' * self._drop_remainder})"


class _Batches(Plan):
    def __init__(self, source: Plan, rows: int, size: int) -> None:
        self._source = source
        self._rows = rows
        self.size = size
        self.step = source.batch_step(rows)

    def elements(self, positions: Positions) -> list[Any]:
        is_run = isinstance(positions, range) and positions.step == 1
        start = int(positions[0]) * self._rows
        stop = start + self._rows * (min(len(positions), self.step) if is_run else 1)
        return self._source.batches(range(start, min(stop, self._source.size)), self._rows)

    def batches(self, positions: Positions, size: int) -> list[Any]:
        raise UsageError("these are batches already")
