"""Rows drawn anew for each epoch: by weight, or equally from each class."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import whole_number
from ..errors import UsageError
from . import hashing
from .fingerprint import digest
from .node import Node, Pin, Run
from .plan import Origins, Plan, Positions, Reindexed, as_array


class _Sampling(Node):
    random = True
    pin = Pin.WORLD

    def __init__(self, source: Node, count: int | None, seed: int, basis: NDArray[Any]) -> None:
        super().__init__(source)
        self.length = source.size if count is None else whole_number("count", count, 0, 2**60)
        if self.length and not source.size:
            raise UsageError("there are no rows to draw from")
        self._seed = hashing.checked_seed(seed)
        self._basis = digest(basis.tobytes())

    def settings(self, exact: bool) -> str:
        return f"#{self._basis}, count={self.length}, seed={self._seed}"

    def draw(self, key: int, positions: Positions) -> NDArray[np.int64]:
        raise NotImplementedError

    def plan(self, run: Run) -> Plan:
        return _Drawn(self, self.source.plan(run), hashing.key(self._seed, run.epoch, 1))


class _Drawn(Reindexed):
    def __init__(self, node: _Sampling, source: Plan, key: int) -> None:
        super().__init__(source, node.size)
        self._node, self._key = node, key

    def translate(self, positions: Positions) -> Positions:
        return self._node.draw(self._key, positions)

    def locate(self, positions: Positions, whole: bool = False) -> Origins:
        # A row that is drawn twice is augmented in two ways.
        origins = super().locate(positions, whole)
        return origins._replace(entropy=hashing.keys(origins.entropy, as_array(positions)))


class Sample(_Sampling):
    """With replacement."""

    name = "sample"

    def __init__(self, source: Node, weights: NDArray[np.float64], count: int | None, seed: int) -> None:
        super().__init__(source, count, seed, weights)
        self._bounds = np.cumsum(weights / weights.max())
        self._bounds /= self._bounds[-1]

    def draw(self, key: int, positions: Positions) -> NDArray[np.int64]:
        return np.searchsorted(
            self._bounds, hashing.fractions(hashing.keys(key, as_array(positions))), "right"
        )


class Balance(_Sampling):
    """Classes get equal counts, to within one. No row comes again before all of its class have come."""

    name = "balance"

    def __init__(self, source: Node, classes: NDArray[np.uint64], count: int | None, seed: int) -> None:
        super().__init__(source, count, seed, classes)
        self._members: NDArray[np.int64] = np.argsort(classes, kind="stable")
        _, self._starts, self._sizes = np.unique(
            classes[self._members], return_index=True, return_counts=True
        )

    def draw(self, key: int, positions: Positions) -> NDArray[np.int64]:
        turns, places = np.divmod(_core.permute(self.size, key, positions), len(self._sizes))
        # Which classes get the odd rows changes too.
        classes = _core.permute(len(self._sizes), _core.mix(key), places)
        within = turns % self._sizes[classes]
        for one in np.unique(classes).tolist():
            chosen = classes == one
            within[chosen] = _core.permute(int(self._sizes[one]), hashing.key(key, one), within[chosen])
        return self._members.take(np.asarray(self._starts[classes] + within, np.int64))
