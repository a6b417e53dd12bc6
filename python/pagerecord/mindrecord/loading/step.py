"""What all steps of a `MindDataset` pipeline have in common."""

from __future__ import annotations

import copy
import dataclasses
import functools
import secrets
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from ...pipeline import hashing
from .. import config
from .values import Row

if TYPE_CHECKING:
    from .stored import StoredRows

Chunk: TypeAlias = Any
"""Consecutive elements, at least one: positions in the step's `stored` if it has that, or a list of rows."""


@dataclasses.dataclass(frozen=True)
class Pass:
    """All that the random choices of one pass depend on."""

    key: int
    # The same in every process even with no seed, for choices on which all ranks must agree.
    shared_key: int
    epoch: int = 0

    @classmethod
    def first(cls) -> Pass:
        """By the seed that is set now."""
        seed = config.get_seed()
        return cls(secrets.randbits(64) if seed == config.UNSET else seed, seed)

    def branch(self, number: int) -> Pass:
        """One whose choices are independent of this one's, and of those of other numbers."""
        return Pass(hashing.key(self.key, number), hashing.key(self.shared_key, number), self.epoch)

    def in_epoch(self, epoch: int) -> Pass:
        return dataclasses.replace(self.branch(epoch), epoch=epoch)

    def shared(self) -> Pass:
        return dataclasses.replace(self, key=self.shared_key)


class Step:
    """Immutable, and picklable if the user's functions are.

    Steps that only choose and order rows pass on positions, and nothing is read until a step needs values.
    So a `batch` after any of them is gathered by the core.
    """

    sources: tuple[Step, ...] = ()
    columns: tuple[str, ...]
    endless = False
    is_sharded = False
    is_filtered = False  # so its size may cost a pass
    is_row_by_row = False  # it gives one element for each of its source's, whatever their order
    stored: StoredRows | None = None
    batch_size = 1
    repeat_count = 1

    def __init__(self, *sources: Step) -> None:
        self.sources = sources
        self.columns = sources[0].columns
        self.batch_size, self.repeat_count = sources[0].batch_size, sources[0].repeat_count
        self.endless = any(source.endless for source in sources)
        self.is_sharded = any(source.is_sharded for source in sources)
        self.is_filtered = any(source.is_filtered for source in sources)

    @property
    def source(self) -> Step:
        return self.sources[0]

    @functools.cached_property
    def size(self) -> int:
        """The number of elements. An endless `repeat` counts as one pass."""
        return self.count()

    def count(self) -> int:
        return self.source.size

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        raise NotImplementedError

    def rows(self, run: Pass) -> Iterator[Row]:
        if self.stored is not None:
            return self.stored.reading().rows(self.chunks(run))
        return (row for chunk in self.chunks(run) for row in chunk)

    def over(self, source: Step) -> Step:
        """The same row-by-row step, over some of the rows of its source."""
        other = copy.copy(self)
        other.sources = (source,)
        vars(other).pop("size", None)
        return other
