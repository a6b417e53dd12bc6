"""One pass over a data set, as a sequence that is read on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Positions: TypeAlias = "range | NDArray[np.int64]"


class Plan(ABC):
    """What a data set gives in one epoch. Making one reads no rows."""

    size: int

    step = 1024
    """How many elements are best asked for at a time."""

    @abstractmethod
    def elements(self, positions: Positions) -> list[Any]:
        """The elements at the first few of `positions`: at least one, and more as memory allows."""

    @abstractmethod
    def batches(self, positions: Positions, size: int) -> list[Any]:
        """The elements at all of `positions`, in batches of `size`. The last may be shorter."""

    def batch_step(self, size: int) -> int:
        """How many batches of this size are best asked for at a time."""
        return 1

    def chunks(self) -> Iterator[list[Any]]:
        done, step = 0, self.step
        while done < self.size:
            chunk = self.elements(range(done, min(done + step, self.size)))
            done += len(chunk)
            step = min(self.step, 2 * len(chunk))
            yield chunk


def as_array(positions: Positions) -> NDArray[np.int64]:
    if isinstance(positions, range):
        return np.arange(positions.start, positions.stop, positions.step, dtype=np.int64)
    return positions


def pick(source: Positions, positions: Positions) -> Positions:
    """`source[positions]`, as a range where that is one. The positions are within the source."""
    if isinstance(positions, range):
        stop = positions.stop if positions.stop >= 0 else None
        picked = source[positions.start : stop : positions.step] if positions else source[:0]
        return picked if isinstance(picked, range) else np.ascontiguousarray(picked)
    if not isinstance(source, range):
        return source[positions]
    return positions if source.start == 0 and source.step == 1 else positions * source.step + source.start
