"""Several data sets in fixed proportions.

The schedule comes in rounds, in each of which every source has exactly its share of the turns. So the
source at any position, and how often that source came before, follow from the position alone.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import checked_weights, show
from ..errors import UsageError
from . import hashing
from .node import Elements, Node, Run
from .plan import Plan, State
from .repeat import Epochs
from .routed import Combining, Route, all_states, fixed_mark

_SHORTEST_ROUND = 1024
_LONGEST_ROUND = 2**20
# Each round is one of a few orders that are drawn beforehand, which together have about this many turns.
_DRAWN_TURNS = 2**16


class _Schedule:
    def __init__(self, weights: NDArray[np.float64], seed: int, strict: bool) -> None:
        self.turns = _whole_turns(weights) if strict else _shares(weights)
        self._seed = seed
        self._round = int(self.turns.sum())
        in_order = np.repeat(np.arange(len(self.turns)), self.turns)
        orders = [range(self._round)] if strict else self._drawn_orders()
        self._sources = np.stack([in_order[order] for order in orders])
        # Each source's places in the round, one source after another.
        self._places = np.argsort(self._sources, axis=1, kind="stable")
        self._starts = np.cumsum(self.turns) - self.turns
        self._earlier = np.empty_like(self._places)
        np.put_along_axis(
            self._earlier, self._places, (np.arange(self._round) - self._starts[in_order])[None], 1
        )

    def _drawn_orders(self) -> list[NDArray[np.int64]]:
        count = max(1, _DRAWN_TURNS // self._round)
        return [
            _core.permute(self._round, hashing.key(self._seed, n), range(self._round)) for n in range(count)
        ]

    def _orders(self, rounds: NDArray[np.int64]) -> NDArray[np.int64]:
        return (hashing.keys(self._seed, rounds) % np.uint64(len(self._sources))).astype(np.int64)

    def route(self, positions: NDArray[np.int64]) -> Route:
        rounds, places = np.divmod(positions, self._round)
        orders = self._orders(rounds)
        sources = self._sources[orders, places]
        return sources, rounds * self.turns[sources] + self._earlier[orders, places]

    def position_of(self, source: int, turn: int) -> int:
        rounds, within = divmod(turn, int(self.turns[source]))
        order = self._orders(np.array([rounds], np.int64))[0]
        return rounds * self._round + int(self._places[order, self._starts[source] + within])


def _whole_turns(weights: NDArray[np.float64]) -> NDArray[np.int64]:
    if (weights != np.round(weights)).any() or weights.sum() > _LONGEST_ROUND:
        raise UsageError(
            f"with strict=True the weights are numbers of turns, such as [3, 1], not {show(weights.tolist())}"
        )
    return weights.astype(np.int64)


def _shares(weights: NDArray[np.float64]) -> NDArray[np.int64]:
    """Turns in a round: exact for simple ratios, and otherwise within 1% of each weight."""
    shares = weights / weights.max()  # The sum of the weights themselves may overflow.
    shares /= shares.sum()
    smallest = shares[shares > 0].min()
    if smallest * _LONGEST_ROUND < 50:
        raise UsageError("a weight must be 0, or at least 1/20,000 of the sum of all")
    unit = math.lcm(*(Fraction(share).limit_denominator(1000).denominator for share in shares.tolist()))
    unit = unit if unit <= 4 * _SHORTEST_ROUND else 1
    size = math.ceil(max(_SHORTEST_ROUND, 50 / smallest) / unit) * unit
    return np.asarray(np.round(shares * size), np.int64)


class Mix(Combining):
    name = "mix"

    def __init__(
        self, sources: Sequence[Node], weights: Sequence[float] | None, seed: int, strict: bool, until: str
    ) -> None:
        super().__init__(sources)
        checked = checked_weights(
            [1] * len(sources) if weights is None else weights, len(sources), "data set"
        )
        if until not in ("first", "all"):
            raise UsageError(f'until is "first" or "all", not {show(until)}')
        self._settings = f"{checked.tolist()}, {'strict' if strict else f'seed={seed}'}, {until}"
        self.schedule = _Schedule(checked, hashing.checked_seed(seed), bool(strict))
        self._cycles = until == "all"
        self._used = np.flatnonzero(self.schedule.turns).tolist()
        finite = [number for number in self._used if sources[number].length != math.inf]
        if self._cycles and (not self.indexed or any(sources[number].length == 0 for number in finite)):
            raise UsageError(
                'until="all" needs data sets with a length above 0; repeat() the short streams instead'
            )
        self.length = None if finite else math.inf
        if finite and self._cycles:
            self.length = max(self.schedule.position_of(n, sources[n].size - 1) for n in finite) + 1
        elif finite and self.indexed:
            self.length = min(self.schedule.position_of(n, sources[n].size) for n in finite)

    def settings(self, exact: bool) -> str:
        return self._settings

    def plans(self, run: Run) -> list[Plan]:
        plans = super().plans(run)
        for number in self._used:
            source = self.sources[number]
            if self._cycles and source.length != math.inf:
                plans[number] = Epochs(source, functools.partial(_cycle, run), None)
        return plans

    def route(self, positions: NDArray[np.int64]) -> Route:
        return self.schedule.route(positions)

    def stream(self, run: Run, state: State) -> Elements:
        start, states = state or (0, [None] * len(self.sources))
        opened = [source.open(run, within) for source, within in zip(self.sources, states, strict=True)]
        marks = list(map(fixed_mark, states))
        for first in itertools.count(start, _SHORTEST_ROUND):
            numbers, _ = self.schedule.route(np.arange(first, first + _SHORTEST_ROUND))
            for done, number in enumerate(numbers.tolist(), first + 1):
                if (element := next(opened[number], None)) is None:
                    return
                marks[number] = element.mark
                yield self.relabelled(number, element, functools.partial(all_states, done, tuple(marks)))


def _cycle(run: Run, number: int) -> Run:
    """Each further time round a short source has an order of its own, unlike that of any other epoch."""
    return run.at(hashing.key(run.epoch, number) >> 32) if number else run
