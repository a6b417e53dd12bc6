"""The base of readers and pipelines."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from .._arguments import whole_number
from .plan import Plan


class Dataset(ABC):
    """A sequence of rows or batches. Each transformation returns a new data set and reads nothing."""

    _epoch = 0

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _plan(self, epoch: int) -> Plan: ...

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._plan(self._epoch).chunks())

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the passes that start from now on."""
        self._epoch = whole_number("epoch", epoch)

    def shuffle(self, seed: int = 0) -> Dataset:
        """All rows in an order that depends on `seed` and the epoch alone."""
        from .shuffle import Shuffle

        return Shuffle(self, seed)

    def batch(self, size: int, drop_remainder: bool = False) -> Dataset:
        """Dicts of arrays with `size` rows on axis 0. The last is shorter, unless it is dropped."""
        from .batch import Batch

        return Batch(self, size, drop_remainder)
