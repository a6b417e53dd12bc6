"""For frameworks that loop over epochs themselves and never call `set_epoch`."""

from __future__ import annotations

import contextlib
import copy
import datetime as dt
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from ..pipeline.collate import number_column
from ..pipeline.epoch import Epoch
from ..pipeline.iterator import DataIterator
from ..pipeline.node import Element, Resources, Run
from ..pipeline.plan import SKIPPED
from ..pipeline.stream import Transformable
from ..schema import Field
from ..store.times import DAY, microseconds_of


class Passes:
    """Each pass that is run to its end moves on to the next epoch. `set_epoch` says where to count from."""

    def __init__(self, dataset: Transformable[Any]) -> None:
        self.node = dataset._node
        self._epoch = dataset._epoch
        self._setting = self._epoch.setting()
        self._next = self._setting[1]
        self.skips = self.node.has("skip_damaged")
        # Skipping may drop a whole step.
        is_known = self.node.is_sized and not self.skips
        self.length = self.node.size if is_known else None

    def next_epoch(self) -> int:
        if self._setting != self._epoch.setting():
            self._setting = self._epoch.setting()
            self._next = self._setting[1]
        return self._next

    def __iter__(self) -> Iterator[Any]:
        epoch = self.next_epoch()
        yield from self.counted(epoch, DataIterator(self.node, epoch))

    def counted(self, epoch: int, values: Iterator[Any]) -> Iterator[Any]:
        """The same values, which are those of a pass. Once they are used up, its epoch is over."""
        for count, value in enumerate(values, 1):
            # A framework that knows the length may never ask for the element after the last.
            if count == self.length:
                self._next = epoch + 1
            yield value
        self._next = epoch + 1

    def detached(self) -> Passes:
        """One that counts on from here by itself."""
        other = copy.copy(self)
        other._epoch = Epoch()
        other._setting, other._next = other._epoch.setting(), self.next_epoch()
        return other

    def first(self, count: int = 1) -> list[Element]:
        """At least one element and at most `count`, to learn types and shapes from."""
        with contextlib.closing(Resources()) as resources:
            run = Run(self.next_epoch(), resources=resources, skipped={} if self.skips else None)
            with contextlib.closing(self.node.open(run, None)) as elements:
                found = list(itertools.islice((one for one in elements if one.value is not SKIPPED), count))
        if not found:
            raise UsageError("the data set is empty, so the types of its elements are not known")
        return found


def as_array(name: object, value: Any, hint: Field | None) -> NDArray[Any]:
    """A row's value, or a batch's column, that is not ragged. Times are int64 counts since 1970."""
    if value is None or np.ma.is_masked(value):
        raise UsageError(f'field "{name}" has a null; fill its nulls in a map, or leave it out with select')
    if isinstance(value, dt.date):
        return np.asarray(microseconds_of(value) // (1 if isinstance(value, dt.datetime) else DAY))
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    is_number = type(value) in (int, float)
    array = number_column([value], {type(value)}, hint).reshape(()) if is_number else np.asarray(value)
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        raise UsageError(
            f'field "{name}" holds Python objects; convert it in a map, or leave it out with select'
        )
    return array.view(np.int64) if array.dtype.kind in "mM" else array
