"""Token arrays of any length into rows of one length, with segment ids that tell the sequences apart."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arguments import show, suggest, whole_number
from ..errors import ArgumentTypeError, UsageError
from ..ragged import filler
from .node import Element, Elements, Node, Pin, Run
from .plan import SKIPPED, State
from .routed import fixed_mark

_ADDED = ("segment_ids", "positions")


class _Segment(NamedTuple):
    arrays: list[NDArray[Any]]  # a piece of each field
    element: Element


class Pack(Node):
    """Its state is the source's before the row that is being cut, and how much of that row is gone."""

    name = "pack"
    pin = Pin.RANK
    rereads = True

    def __init__(self, source: Node, fields: str | Sequence[str], length: int, pad: Any, split: bool) -> None:
        super().__init__(source)
        self._fields = [fields] if isinstance(fields, str) else fields
        if not (
            isinstance(self._fields, list | tuple)
            and self._fields
            and all(isinstance(name, str) for name in self._fields)
        ):
            raise ArgumentTypeError(
                f'pack takes the name of a field, or a list, such as "tokens", not {show(fields)}'
            )
        for name in set(self._fields) & set(_ADDED):
            raise UsageError(f'pack makes the field "{name}" itself, so it cannot pack one of that name')
        for name in set(pad if isinstance(pad, Mapping) else ()) - set(self._fields):
            raise UsageError(
                f'pad names "{name}", which is not packed; {suggest(name, self._fields, "fields")}'
            )
        self._length = whole_number("length", length, 1, 2**31 - 1)
        self._fills = [pad.get(name, 0) if isinstance(pad, Mapping) else pad for name in self._fields]
        if not all(isinstance(fill, int | float | np.number) for fill in self._fills):
            raise ArgumentTypeError(f"pad is a number, or a dict of one for each field, not {show(pad)}")
        self._split = bool(split)
        self.indexed = False
        self.length = math.inf if source.length == math.inf else None
        if self.length is None and any(one.keeps_ranks_equal for one in source.walk()):
            raise UsageError(
                "ranks would pack different numbers of rows, and training would hang. Call shard() after "
                'pack(), or repeat() without end before it, or pass remainder="uneven"'
            )

    def settings(self, exact: bool) -> str:
        return f"{list(self._fields)}, {self._length}, pad={self._fills}, split={self._split}"

    def stream(self, run: Run, state: State) -> Elements:
        start, offset = state or (None, 0)
        before = fixed_mark(start)
        held: list[_Segment] = []
        room = self._length
        for element in self.source.open(run, start):
            arrays = [] if element.value is SKIPPED else self._arrays(element)
            size = len(arrays[0]) if arrays else 0
            while offset < size:
                if self._split or size <= room:
                    taken = min(room, size - offset)
                    held.append(_Segment([array[offset : offset + taken] for array in arrays], element))
                    offset, room = offset + taken, room - taken
                if room == 0 or offset < size:
                    yield self._packed(held, offset, functools.partial(_state, before, offset))
                    held, room = [], self._length
            before, offset = element.mark, 0
        if held:
            yield self._packed(held, 0, functools.partial(_state, before, 0))

    def _arrays(self, element: Element) -> list[NDArray[Any]]:
        row, about = element.value, f"the row with id {element.id}"
        for name in self._fields:
            if not isinstance(row, Mapping) or name not in row:
                raise UsageError(f'{about} has no field "{name}" to pack: {show(row)}')
        try:
            # Copies, since they are held while a generator may fill the same buffer again.
            arrays = [np.array(() if row[name] is None else row[name]) for name in self._fields]
        except ValueError:
            raise UsageError(f"{about}: pack takes vectors of numbers, not {show(row)}") from None
        if any(
            array.ndim != 1 or len(array) != len(arrays[0]) or array.dtype.kind not in "biuf"
            for array in arrays
        ):
            found = ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays)
            raise UsageError(f"{about}: pack takes vectors of numbers that are equally long, not {found}")
        if not self._split and len(arrays[0]) > self._length:
            raise UsageError(
                f"{about} has {len(arrays[0])} tokens, more than the length of {self._length}; "
                "cut it in a map, or pass split=True"
            )
        return arrays

    def _packed(self, held: list[_Segment], offset: int, mark: Callable[[], State]) -> Element:
        sizes = np.array([len(segment.arrays[0]) for segment in held])
        used = int(sizes.sum())
        columns = [
            np.concatenate(pieces) for pieces in zip(*(segment.arrays for segment in held), strict=True)
        ]
        columns.append(np.repeat(np.arange(1, len(held) + 1, dtype=np.int32), sizes))
        columns.append((np.arange(used) - np.repeat(np.cumsum(sizes) - sizes, sizes)).astype(np.int32))
        row = {}
        for name, column, fill in zip((*self._fields, *_ADDED), columns, (*self._fills, 0, 0), strict=True):
            row[name] = np.full(self._length, filler(fill, column.dtype))
            row[name][:used] = column
        # With the offset, since one long sequence makes several rows.
        return Element(row, {}, held[0].element.id, held[0].element.entropy ^ offset, mark)


def _state(before: Callable[[], State], offset: int) -> State:
    return [before(), offset]
