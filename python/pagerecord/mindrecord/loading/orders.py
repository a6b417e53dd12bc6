"""Orders of rows that are computed for each position, so that none needs a table of all rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ...pipeline import hashing
from ...pipeline.plan import Positions, as_array, pick


class Order(NamedTuple):
    size: int
    at: Callable[[Positions], Positions]  # from places in this order to positions in what it was made of

    def of(self, source: Order) -> Order:
        return Order(self.size, lambda places: source.at(self.at(places)))

    def first(self, count: int | None) -> Order:
        """All for None or 0."""
        return self._replace(size=min(self.size, count or self.size))


def listed(positions: Positions) -> Order:
    return Order(len(positions), functools.partial(pick, positions))


def wrapping(positions: range, size: int) -> Order:
    """Positions from `size` on start again from 0."""
    return Order(len(positions), lambda places: as_array(pick(positions, places)) % size)


def permuted(size: int, key: int) -> Order:
    return Order(size, functools.partial(_core.permute, size, key))


def with_replacement(size: int, count: int, key: int) -> Order:
    def at(places: Positions) -> Positions:
        return (hashing.keys(key, as_array(places)) % np.uint64(size)).astype(np.int64)

    return Order(count if size else 0, at)


def files_permuted(file_rows: Sequence[int], key: int) -> Order:
    sizes = np.array(file_rows, np.int64)
    files = _core.permute(len(sizes), key, range(len(sizes)))
    ends = np.cumsum(sizes[files])
    shifts = np.cumsum(sizes)[files] - ends

    def at(places: Positions) -> Positions:
        wanted = as_array(places)
        return wanted + shifts[np.searchsorted(ends, wanted, "right")]

    return Order(sum(file_rows), at)


def permuted_within_files(file_rows: Sequence[int], key: int) -> Order:
    ends = np.cumsum(file_rows)

    def at(places: Positions) -> Positions:
        wanted = as_array(places)
        files = np.searchsorted(ends, wanted, "right")
        result: NDArray[np.int64] = np.empty_like(wanted)
        for file in np.unique(files).tolist():
            start, inside = int(ends[file]) - file_rows[file], files == file
            result[inside] = start + _core.permute(
                file_rows[file], hashing.key(key, file), wanted[inside] - start
            )
        return result

    return Order(sum(file_rows), at)
