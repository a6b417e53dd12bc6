"""A permutation of all rows, computed for each position: no table, and no buffer."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._arguments import whole_number
from .dataset import Dataset
from .plan import Plan, Positions


class Shuffle(Dataset):
    def __init__(self, source: Dataset, seed: int) -> None:
        self._source = source
        self._seed = whole_number("seed", seed, 0, 2**64 - 1)
        self._epoch = source._epoch

    def __len__(self) -> int:
        return len(self._source)

    def _plan(self, epoch: int) -> Plan:
        return _Permuted(self._source._plan(epoch), _core.mix(self._seed) ^ epoch)

    def __repr__(self) -> str:
        return f"{self._source!r}.shuffle(seed={self._seed})"


class _Permuted(Plan):
    def __init__(self, source: Plan, key: int) -> None:
        self._source = source
        self._key = key
        self.size = source.size
        self.step = source.step

    def elements(self, positions: Positions) -> list[Any]:
        return self._source.elements(_core.permute(self.size, self._key, positions))

    def batches(self, positions: Positions, size: int) -> list[Any]:
        return self._source.batches(_core.permute(self.size, self._key, positions), size)

    def batch_step(self, size: int) -> int:
        return self._source.batch_step(size)
