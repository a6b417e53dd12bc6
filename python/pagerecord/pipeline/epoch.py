"""Which epoch a data set is at."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from .._arguments import whole_number

_latest = 0


def _now() -> int:
    """Rises with each call, and past the times in pickles from earlier processes."""
    global _latest
    _latest = max(_latest + 1, time.time_ns())
    return _latest


class Epoch:
    """A data set's epoch: the one that was set last, on it or on a data set that it was made from."""

    def __init__(self, sources: Iterable[Epoch] = ()) -> None:
        self._sources = tuple(sources)
        self._set = (0, 0)  # when, and to what
        # The setting, and the epoch, of the last pass that reached its end.
        self.finished: tuple[tuple[int, int], int] | None = None
        self._listeners: list[weakref.WeakMethod[Callable[[tuple[int, int]], None]]] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_listeners": []}

    def listen(self, method: Callable[[tuple[int, int]], None]) -> None:
        """Has a method called with each new setting, for as long as its object lives."""
        for epoch in self._lineage():
            epoch._listeners = [one for one in epoch._listeners if one() is not None]
            epoch._listeners.append(weakref.WeakMethod(method))

    def set(self, epoch: int) -> None:
        self._set = (max(_now(), self.setting()[0] + 1), whole_number("epoch", epoch))
        for listener in self._listeners:
            if (method := listener()) is not None:
                method(self._set)

    def setting(self) -> tuple[int, int]:
        return max(epoch._set for epoch in self._lineage())

    def _lineage(self) -> list[Epoch]:
        """Without recursion, since views of views may go thousands deep."""
        found = [self]
        for epoch in found:
            found.extend(epoch._sources)
        return found

    @property
    def value(self) -> int:
        return self.setting()[1]
