"""Several epochs in one pass. Its state is the number of the epoch, and the source's state within it."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .._arguments import whole_number
from ..errors import UsageError
from .node import Elements, Node, Pin, Run
from .plan import ENDLESS, Plan, State
from .routed import Route, Routed

# A random step may leave one epoch empty. After this many in a row, the source is taken to be empty.
_MOST_EMPTY_EPOCHS = 100


class Repeat(Node):
    name = "repeat"
    pin = Pin.UNEVEN_RANK

    def __init__(self, source: Node, epochs: int | None) -> None:
        super().__init__(source)
        self.epochs = None if epochs is None else whole_number("epochs", epochs, 1)
        if source.length == math.inf:
            raise UsageError("this data set is endless already")
        if self.epochs is None:
            self.length = 0 if source.length == 0 else math.inf
        elif self.indexed:
            self.length = source.size * self.epochs
            if self.length >= ENDLESS:
                raise UsageError(f"{self.epochs} epochs are too many to count; repeat() is endless")
        self.after_prefetch = source.after_prefetch

    def settings(self, exact: bool) -> str:
        return str(self.epochs or "")

    def inner(self, run: Run, number: int) -> Run:
        """So `set_epoch(1)` on `repeat(3)` gives epochs 3 to 5, and on `repeat()` starts at epoch 1."""
        return run.at(run.epoch * (self.epochs or 1) + number)

    def plan(self, run: Run) -> Plan:
        return Epochs(self.source, functools.partial(self.inner, run), self.epochs)

    def stream(self, run: Run, state: State) -> Elements:
        first, within = state or (0, None)
        empty_epochs = 0
        most_empty = _MOST_EMPTY_EPOCHS if any(node.random for node in self.walk()) else 1
        for number in itertools.count(first) if self.epochs is None else range(first, self.epochs):
            is_empty = within is None
            for element in self.source.open(self.inner(run, number), within):
                is_empty = False
                yield element._replace(mark=functools.partial(numbered, number, element.mark))
            empty_epochs = empty_epochs + 1 if is_empty else 0
            if self.epochs is None and empty_epochs == most_empty:
                return
            within = None


def numbered(number: int, mark: Callable[[], State]) -> State:
    return [number, mark()]


class Epochs(Routed):
    """Part 0 is what is left of epoch `first`. Each later part is a whole epoch."""

    def __init__(
        self,
        source: Node,
        run_of: Callable[[int], Run],
        epochs: int | None,
        first: int = 0,
        within: State = None,
    ) -> None:
        self._source, self._run_of, self._epochs, self._first = source, run_of, epochs, first
        whole = source.plan(run_of(first))
        self._head = whole if within is None else whole.resumed(within)
        self._each = max(whole.size, 1)
        self._latest: dict[int, Plan] = {}
        self.step = whole.step
        if epochs is None:
            self.size = ENDLESS if whole.size else 0
        else:
            self.size = self._head.size + (epochs - first - 1) * whole.size

    def route(self, positions: NDArray[np.int64]) -> Route:
        later, within = np.divmod(positions - self._head.size, self._each)
        in_head = positions < self._head.size
        return np.where(in_head, 0, later + 1), np.where(in_head, positions, within)

    def part(self, number: int) -> Plan:
        if number == 0:
            return self._head
        latest = self._latest
        if number not in latest:
            # A new dict, since another thread may be asking for a state.
            kept = dict(list(latest.items())[-3:])
            self._latest = latest = {**kept, number: self._source.plan(self._run_of(self._first + number))}
        return latest[number]

    def gather_step(self, size: int) -> int:
        return self._head.gather_step(size)

    def state(self, count: int) -> State:
        if count >= self.size:
            last = 0 if self._epochs is None else self._epochs - self._first - 1
            return [self._first + last, self.part(last).state(ENDLESS)]
        number, within = (int(one[0]) for one in self.route(np.array([count], np.int64)))
        return [self._first + number, self.part(number).state(within)]

    def resumed(self, state: State) -> Plan:
        first = whole_number("a state's epoch", state[0], 0, (self._epochs or ENDLESS) - 1)
        return Epochs(self._source, self._run_of, self._epochs, first, state[1])
