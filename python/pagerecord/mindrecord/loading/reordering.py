"""Steps that choose and order elements without looking at them: `take`, `skip`, `repeat` and `shuffle`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...pipeline import hashing
from ...pipeline.plan import as_array
from . import orders
from .step import Chunk, Pass, Step

_DRAWS_AT_A_TIME = 1024


class Reordering(Step):
    def __init__(self, source: Step) -> None:
        super().__init__(source)
        self.stored = source.stored


class Take(Reordering):
    def __init__(self, source: Step, count: int) -> None:
        super().__init__(source)
        self._count = count
        self.endless = False

    def count(self) -> int:
        size = self.source.size
        return self._count if self.source.endless and size else min(self._count, size)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        left = self._count
        for chunk in self.source.chunks(run):
            yield chunk[:left]
            if (left := left - len(chunk)) <= 0:
                return


class Skip(Reordering):
    def __init__(self, source: Step, count: int) -> None:
        super().__init__(source)
        self._count = count

    def count(self) -> int:
        return self.source.size if self.endless else max(self.source.size - self._count, 0)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        left = self._count
        for chunk in self.source.chunks(run):
            if left < len(chunk):
                yield chunk[left:]
            left = max(left - len(chunk), 0)


class Repeat(Reordering):
    def __init__(self, source: Step, count: int | None) -> None:
        super().__init__(source)
        self._count = count
        self.repeat_count = count or -1
        self.endless = source.endless or count is None

    def count(self) -> int:
        return self.source.size * (self._count or 1)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        for number in itertools.islice(itertools.count(), self._count):
            is_empty = True
            for chunk in self.source.chunks(run.branch(number)):
                is_empty = False
                yield chunk
            if is_empty and self._count is None:
                return


class BufferShuffle(Reordering):
    """Each element that arrives at a full buffer takes the place of a random one, which goes out."""

    def __init__(self, source: Step, buffer_size: int) -> None:
        super().__init__(source)
        self._buffer_size = buffer_size

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        held: list[Any] = []
        slots = self._slots(run.branch(1).key)
        for chunk in self.source.chunks(run.branch(0)):
            items = chunk if self.stored is None else as_array(chunk).tolist()
            room = self._buffer_size - len(held)
            held += items[:room]
            leaving = []
            for item, slot in zip(items[room:], slots, strict=False):
                leaving.append(held[slot])
                held[slot] = item
            if leaving:
                yield self._chunk(leaving)
        if held:
            order = orders.permuted(len(held), run.key).at(range(len(held)))
            yield self._chunk([held[at] for at in as_array(order).tolist()])

    def _slots(self, key: int) -> Iterator[int]:
        for start in itertools.count(0, _DRAWS_AT_A_TIME):
            draws = hashing.keys(key, as_array(range(start, start + _DRAWS_AT_A_TIME)))
            yield from (draws % np.uint64(self._buffer_size)).tolist()

    def _chunk(self, items: list[Any]) -> Chunk:
        return items if self.stored is None else np.array(items, np.int64)
