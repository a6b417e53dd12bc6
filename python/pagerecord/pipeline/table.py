"""Data sets whose rows have fixed places and whose columns can be read: readers, and arrays in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import checked_weights, show
from ..errors import ArgumentTypeError
from . import split
from .dataset import Dataset
from .plan import Positions
from .sample import Balance, Sample

if TYPE_CHECKING:
    from typing_extensions import Self

_ROWS_AT_A_TIME = 65_536


class Table(Dataset, ABC):
    # How many splits these rows have come through. Views keep it.
    _splits = 0

    @abstractmethod
    def _subset(self, positions: Positions) -> Self:
        """A view of the rows at these positions, which rise or fall."""

    @abstractmethod
    def _column(self, name: str, positions: Positions) -> Any: ...

    @abstractmethod
    def _lasting_ids(self, positions: Positions) -> NDArray[np.int64]:
        """Numbers that these rows keep whatever is appended."""

    def _keys(self, by: str | None) -> Iterator[NDArray[np.uint64]]:
        for start in range(0, max(len(self), 1), _ROWS_AT_A_TIME):
            some = range(start, min(start + _ROWS_AT_A_TIME, len(self)))
            yield split.keys_of(self._lasting_ids(some) if by is None else self._column(by, some))

    def split(self, fractions: Sequence[float], by: str | None = None, seed: int = 0) -> list[Self]:
        """Disjoint views of about these sizes, by a hash of the row id or of the field `by`.

        Rows with the same value of `by` stay together. A row keeps its part in every process and release,
        and after any append. A part can be split again.
        """
        parts = list(map(self._subset, split.assign(fractions, seed, self._splits, self._keys(by))))
        for part in parts:
            part._splits = self._splits + 1
        return parts

    def sample(self, weights: str | ArrayLike, count: int | None = None, seed: int = 0) -> Dataset:
        given = self._column(weights, range(len(self))) if isinstance(weights, str) else weights
        return self._then(Sample(self._node, checked_weights(given, len(self), "row"), count, seed))

    def balance(self, by: str, count: int | None = None, seed: int = 0) -> Dataset:
        if not isinstance(by, str):
            raise ArgumentTypeError(f'balance takes the name of a field, such as "label", not {show(by)}')
        return self._then(Balance(self._node, np.concatenate(list(self._keys(by))), count, seed))
