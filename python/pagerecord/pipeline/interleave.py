"""Every element of several data sets, once: in turns, or as each has one ready."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import NDArray

from .node import Element, Elements, Node, Pin, Run
from .plan import State
from .prefetch import Producers
from .routed import Combining, Route, all_states, fixed_mark, route_in_order


class Interleave(Combining):
    name = "interleave"

    def __init__(self, sources: Sequence[Node], deterministic: bool) -> None:
        super().__init__(sources)
        self.repeatable = bool(deterministic)
        if not deterministic:
            self.indexed, self.pin = False, Pin.RANK
        self.length = sum(source.size for source in sources) if self.indexed else None
        if any(source.length == math.inf for source in sources):
            self.length = math.inf

    def settings(self, exact: bool) -> str:
        return "" if self.repeatable else "as ready"

    def route(self, positions: NDArray[np.int64]) -> Route:
        """A phase lasts until its shortest source ends."""
        sizes = np.array([source.size for source in self.sources])
        ends = np.unique(sizes)
        begins = [0, *ends[:-1].tolist()]
        active = [np.flatnonzero(sizes >= end) for end in ends]
        lengths = [
            (int(end) - begin) * len(some) for begin, end, some in zip(begins, ends, active, strict=True)
        ]
        # Positions never get past the phase of an endless source.
        phases, within = route_in_order([min(length, 2**62 // len(lengths)) for length in lengths], positions)
        numbers = np.empty_like(positions)
        for phase in np.unique(phases).tolist():
            chosen = phases == phase
            turns, places = np.divmod(within[chosen], len(active[phase]))
            numbers[chosen], within[chosen] = active[phase][places], turns + begins[phase]
        return numbers, within

    def stream(self, run: Run, state: State) -> Elements:
        first, states = state or (0, [None] * len(self.sources))
        opened = [source.open(run, within) for source, within in zip(self.sources, states, strict=True)]
        marks = list(map(fixed_mark, states))
        with contextlib.closing(
            _in_turns(opened, first) if self.repeatable else Producers(opened, 2)
        ) as elements:
            for number, element in elements:
                marks[number] = element.mark
                yield self.relabelled(
                    number, element, functools.partial(all_states, number + 1, tuple(marks))
                )


def _in_turns(sources: list[Elements], first: int) -> Generator[tuple[int, Element], None, None]:
    waiting = collections.deque(range(len(sources)))
    waiting.rotate(-first)
    while waiting:
        number = waiting.popleft()
        if (element := next(sources[number], None)) is not None:
            waiting.append(number)
            yield number, element
