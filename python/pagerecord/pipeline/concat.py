"""One data set after another."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .node import Elements, Node, Run
from .plan import State
from .repeat import numbered
from .routed import Combining, Route, route_in_order


class Concat(Combining):
    name = "concat"

    def __init__(self, sources: Sequence[Node]) -> None:
        super().__init__(sources)
        if any(source.length == math.inf for source in sources[:-1]):
            raise UsageError("what follows an endless data set would never come; repeat after concat")
        self.length = sum(source.size for source in sources) if self.indexed else None
        if sources[-1].length == math.inf:
            self.length = math.inf

    def route(self, positions: NDArray[np.int64]) -> Route:
        return route_in_order([source.size for source in self.sources], positions)

    def stream(self, run: Run, state: State) -> Elements:
        first, within = state or (0, None)
        for number in range(first, len(self.sources)):
            for element in self.sources[number].open(run, within):
                yield self.relabelled(number, element, functools.partial(numbered, number, element.mark))
            within = None
