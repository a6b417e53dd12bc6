"""What `concat`, `mix`, `interleave` and `repeat` share: each position belongs to one of several plans."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from . import hashing
from .node import Element, Node, Pin, Run
from .plan import Origins, Plan, Positions, Row, State, as_array

Route: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]


class Routed(Plan):
    @abstractmethod
    def route(self, positions: NDArray[np.int64]) -> Route:
        """For each position, the number of a part and a position within that part."""

    @abstractmethod
    def part(self, number: int) -> Plan: ...

    def relabel(self, number: int, origins: Origins) -> Origins:
        """The origins of a part's rows as seen from outside."""
        return origins

    def _groups(self, positions: Positions) -> Iterator[tuple[int, Positions, NDArray[np.int64]]]:
        """Each part that is needed, where its elements go, and their positions in it."""
        parts, within = self.route(as_array(positions))
        if (parts == parts[0]).all():
            yield int(parts[0]), range(len(parts)), within
            return
        order = np.argsort(parts, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(parts[order])) + 1):
            yield int(parts[places[0]]), places, within[places]

    def rows(self, positions: Positions) -> list[Row]:
        result: list[Any] = [None] * len(positions)
        for number, places, within in self._groups(positions):
            for place, row in zip(as_array(places).tolist(), self.part(number).rows(within), strict=True):
                result[place] = row
        return result

    def values(self, positions: Positions) -> list[Any]:
        number, places, within = next(self._groups(positions))
        return (
            self.part(number).values(within) if len(places) == len(positions) else super().values(positions)
        )

    def gather(self, positions: Positions, size: int) -> list[Row] | None:
        number, places, within = next(self._groups(positions))
        return self.part(number).gather(within, size) if len(places) == len(positions) else None

    def locate(self, positions: Positions, whole: bool = False) -> Origins:
        if whole and len(positions) > 1:  # An element may stand for several rows, so go one by one.
            found = [self.locate(positions[at : at + 1], whole) for at in range(len(positions))]
            return Origins(*map(np.concatenate, zip(*found, strict=True)))
        groups = list(self._groups(positions))
        found = [
            self.relabel(number, self.part(number).locate(within, whole)) for number, _, within in groups
        ]
        if len(found) == 1:
            return found[0]
        order = np.argsort(np.concatenate([places for _, places, _ in groups]))
        return Origins(*(np.concatenate(column)[order] for column in zip(*found, strict=True)))


def route_in_order(sizes: Sequence[int], positions: NDArray[np.int64]) -> Route:
    starts = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
    parts = np.searchsorted(starts, positions, "right") - 1
    return parts, positions - starts[parts]


class Chained(Routed):
    """One plan after another."""

    def __init__(self, parts: Sequence[Plan]) -> None:
        self._parts = parts
        self.size = sum(part.size for part in parts)
        self.step = min(part.step for part in parts)

    def route(self, positions: NDArray[np.int64]) -> Route:
        return route_in_order([part.size for part in self._parts], positions)

    def part(self, number: int) -> Plan:
        return self._parts[number]

    def gather_step(self, size: int) -> int:
        return self._parts[0].gather_step(size)


class Combining(Node):
    """A node with several sources. It keeps apart their rows, which may have the same ids."""

    pin = Pin.WORLD

    def __init__(self, sources: Sequence[Node]) -> None:
        super().__init__(*sources)
        counts = [sum(not node.sources for node in source.walk()) for source in sources]
        self._first_sources = np.cumsum([0, *counts]).tolist()

    def plans(self, run: Run) -> list[Plan]:
        return [source.plan(run) for source in self.sources]

    def plan(self, run: Run) -> Plan:
        return _Combined(self, self.plans(run))

    def route(self, positions: NDArray[np.int64]) -> Route:
        """For each position, the number of a source and a position within that source."""
        raise NotImplementedError

    def relabel(self, number: int, origins: Origins) -> Origins:
        entropy = hashing.keys(number, origins.entropy)
        return Origins(origins.ids, entropy, origins.sources + self._first_sources[number])

    @staticmethod
    def relabelled(number: int, element: Element, mark: Callable[[], State]) -> Element:
        return element._replace(entropy=_core.mix(element.entropy ^ hashing.key(number)), mark=mark)


class _Combined(Chained):
    def __init__(self, node: Combining, parts: list[Plan]) -> None:
        super().__init__(parts)
        self._node = node
        self.size = node.size

    def route(self, positions: NDArray[np.int64]) -> Route:
        return self._node.route(positions)

    def relabel(self, number: int, origins: Origins) -> Origins:
        return self._node.relabel(number, origins)


def fixed_mark(state: State) -> Callable[[], State]:
    return lambda: state


def all_states(number: int, marks: Sequence[Callable[[], State]]) -> State:
    return [number, [mark() for mark in marks]]
