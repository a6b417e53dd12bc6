"""Some positions of a data set."""

from __future__ import annotations

import math

from .._arguments import show
from ..errors import ArgumentTypeError, UsageError
from .node import Node, Pin, Run
from .plan import Plan, Sliced


def sliced(size: int, cut: slice) -> range:
    try:
        positions = range(size)[cut]
    except TypeError:
        raise ArgumentTypeError(f"a slice is made of integers, not {show(cut)}") from None
    except ValueError:
        raise UsageError("the step of a slice cannot be 0") from None
    # The step of a range with one row or none means nothing, and may exceed 64 bits.
    return positions if len(positions) > 1 else range(positions.start, positions.start + len(positions))


class Slice(Node):
    name = "slice"
    pin = Pin.WORLD

    def __init__(self, source: Node, key: slice) -> None:
        super().__init__(source)
        self._kept = sliced(source.size, key)
        self.length = len(self._kept)
        if source.length == math.inf:
            if any(end is not None and end < 0 for end in (key.start, key.stop, key.step)):
                raise UsageError("an endless data set has no last elements")
            self.length = math.inf if key.stop is None else self.length

    def settings(self, exact: bool) -> str:
        return f"{self._kept.start}, {self._kept.stop}, {self._kept.step}"

    def plan(self, run: Run) -> Plan:
        return Sliced(self.source.plan(run), self._kept)
