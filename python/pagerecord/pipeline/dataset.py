"""Data sets with a length and random access."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arguments import show, whole_number
from ..errors import ArgumentTypeError, PositionError, UsageError
from .epoch import Epoch
from .launcher import is_indexed_by_worker
from .node import Node, Run
from .plan import Origins
from .slice import Slice
from .stream import Transformable

__all__ = ["Dataset"]


class Dataset(Transformable["Dataset"]):
    """A sequence of rows or batches, each of which can be had without those before it."""

    def __init__(self, node: Node, epochs: Iterable[Epoch] = ()) -> None:
        self._node, self._epoch = node, Epoch(epochs)

    def _then(self, node: Node) -> Dataset:
        return Dataset(node, [self._epoch])

    def __len__(self) -> int:
        if self._node.length == math.inf:
            raise ArgumentTypeError(
                "this data set repeats without end, so it has no length; slice it, as in [:1000]"
            )
        return self._node.size

    def __bool__(self) -> bool:
        return self._node.length != 0

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        """The element at a position in the current epoch, or for a slice a data set."""
        if isinstance(key, slice):
            return self._then(Slice(self._node, key))
        if is_indexed_by_worker(self) and any(node.random for node in self._node.walk()):
            raise UsageError(
                "set_epoch() would not reach this worker, so every epoch could be the same; "
                "give the DataLoader to_torch() of the pipeline"
            )
        return self._node.plan(Run(self._epoch.value)).values(self._one(key))[0]

    def ids_at(self, step: int, *, epoch: int | None = None) -> NDArray[np.int64]:
        """The ids of the rows that make the element at this position, from 0. It reads no data."""
        return self._origins(step, epoch).ids

    def sources_at(self, step: int, *, epoch: int | None = None) -> NDArray[np.int64]:
        """For each of those rows, which of the inputs to `concat`, `mix` or `interleave` it is from."""
        return self._origins(step, epoch).sources

    def split(self, fractions: Sequence[float], by: str | None = None, seed: int = 0) -> list[Any]:
        """Disjoint parts of about these sizes, by a hash of the row id or of the field `by`."""
        self._refuse("split")

    def sample(self, weights: str | ArrayLike, count: int | None = None, seed: int = 0) -> Dataset:
        """`count` rows, drawn anew each epoch, with replacement, by a field or a vector of weights."""
        self._refuse("sample")

    def balance(self, by: str, count: int | None = None, seed: int = 0) -> Dataset:
        """`count` rows, drawn anew each epoch, with equally many for each value of the field `by`."""
        self._refuse("balance")

    def _refuse(self, name: str) -> NoReturn:
        raise UsageError(
            f"{name}() chooses among a source's own rows, whose places never change; "
            f"call it on the reader or its view, before {self._node.name}()"
        )

    def _one(self, key: Any) -> range:
        try:
            position = range(self._node.size)[operator.index(key)]
        except TypeError:
            raise ArgumentTypeError(f"an index is a position or a slice, not {show(key)}") from None
        except IndexError:
            raise PositionError(f"position {key} is out of range for {self._node.size} elements") from None
        if key < 0 and self._node.length == math.inf:
            raise PositionError("an endless data set has no last elements")
        return range(position, position + 1)

    def _origins(self, step: int, epoch: int | None) -> Origins:
        run = Run(self._epoch.value if epoch is None else whole_number("epoch", epoch))
        return self._node.plan(run).locate(self._one(step), whole=True)
