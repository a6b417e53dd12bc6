"""For frameworks that loop over epochs themselves and never call `set_epoch`."""

from __future__ import annotations

import contextlib
import datetime as dt
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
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

    @property
    def length(self) -> int | None:
        return self.node.size if self.node.indexed and self.node.length != math.inf else None

    def __iter__(self) -> Iterator[Any]:
        if self._setting != self._epoch.setting():
            self._setting = self._epoch.setting()
            self._next = self._setting[1]
        epoch, length = self._next, self.length
        for count, value in enumerate(DataIterator(self.node, epoch), 1):
            # A framework that knows the length may never ask for the element after the last.
            if count == length:
                self._next = epoch + 1
            yield value
        self._next = epoch + 1

    def first(self) -> Element:
        """An element to learn types and shapes from."""
        skips = any(node.name == "skip_damaged" for node in self.node.walk())
        with contextlib.closing(Resources()) as resources:
            run = Run(self._next, resources=resources, skipped={} if skips else None)
            with contextlib.closing(self.node.open(run, None)) as elements:
                for element in elements:
                    if element.value is not SKIPPED:
                        return element
        raise UsageError("the data set is empty, so the types of its elements are not known")


def as_array(name: object, value: Any, hint: Field | None) -> NDArray[Any]:
    """A row's value, or a batch's column, that is not ragged. Times are int64 counts since 1970."""
    if value is None or isinstance(value, np.ma.MaskedArray):
        raise UsageError(f'field "{name}" may be null; fill its nulls in a map, or leave it out with select')
    if isinstance(value, dt.date):
        return np.asarray(microseconds_of(value) // (1 if isinstance(value, dt.datetime) else DAY))
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if (
        hint is not None
        and not hint.shape
        and (type(value), hint.dtype.kind) in ((int, "i"), (int, "u"), (float, "f"))
    ):
        with contextlib.suppress(OverflowError):
            return np.asarray(value, hint.dtype)
    array = np.asarray(value)
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        raise UsageError(
            f'field "{name}" holds Python objects; convert it in a map, or leave it out with select'
        )
    return array.view(np.int64) if array.dtype.kind in "mM" else array
