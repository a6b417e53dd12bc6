"""What a format implements to be a source or a destination of a conversion."""

from __future__ import annotations

import abc
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..ragged import Ragged
from ..schema import Field
from ..sources.paths import PathLike

Batch: TypeAlias = dict[str, Any]


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Findings:
    """What a conversion will change, and what it cannot do. Fields go by their names in the source."""

    def __init__(self) -> None:
        self.changes: list[str] = []
        self.refusals: list[str] = []

    def change(self, field: str | None, text: str) -> None:
        self.changes.append(_about(field, text))

    def refuse(self, field: str | None, text: str) -> None:
        self.refusals.append(_about(field, text))


def _about(field: str | None, text: str) -> str:
    return text if field is None else f'field "{field}": {text}'


class Source(abc.ABC):
    """Rows that can be read more than once, so that a destination can look before it writes.

    Making one is quick. The methods that take names come after `inspect`, and may read all rows.
    """

    description: str = ""
    index_fields: Sequence[str] = ()
    shards: int = 1

    rows: int
    """Known after `inspect`."""

    doubles: Mapping[str, str] = {}
    """After `inspect`: the `float32` fields whose columns are `float64`, and what rounding does to each."""

    @abc.abstractmethod
    def inspect(self, findings: Findings) -> list[Field]:
        """The fields, with types that hold all their values."""

    @abc.abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        """All rows in order, in batches as a `Reader` gives them: of a few megabytes, or of one row."""

    @abc.abstractmethod
    def sizes(self, names: Sequence[str]) -> Iterator[list[NDArray[np.int64]]]:
        """For runs of rows, in order: the bytes of each value of these text, bytes and array fields."""

    @abc.abstractmethod
    def nulls(self, name: str) -> int: ...

    @abc.abstractmethod
    def close(self) -> None: ...

    def bounds(self, names: Sequence[str]) -> dict[str, tuple[Any, Any]]:
        """Of each numeric field, the least and the greatest among 0 and its numbers. NaN beats all."""
        found: dict[str, tuple[Any, Any]] = dict.fromkeys(names, (0, 0))
        for batch in self.batches(names) if names else ():
            for name, column in batch.items():
                numbers = np.ma.compressed(column.values if isinstance(column, Ragged) else column)
                low, high = numbers.min(initial=0).item(), numbers.max(initial=0).item()
                known = found[name]
                found[name] = (low, high) if math.isnan(low) else (min(known[0], low), max(known[1], high))
        return found


class Destination(abc.ABC):
    """Nothing is visible before `commit`, and `close` without it leaves all as it was."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()

    fields: Sequence[Field]
    """After `commit`: as they are stored."""

    index_fields: Sequence[str] = ()

    @classmethod
    @abc.abstractmethod
    def create(cls, path: PathLike, shards: int, overwrite: bool) -> Destination: ...

    @abc.abstractmethod
    def prepare(
        self, source: Source, fields: Sequence[Field], index: Sequence[str] | None, findings: Findings
    ) -> None:
        """Decides how each field is stored, and notes every change and every refusal. It writes no row."""

    @abc.abstractmethod
    def write(self, batch: Batch) -> int:
        """Takes a batch of the source, which it may empty. Returns how many rows it has written."""

    @abc.abstractmethod
    def commit(self) -> None: ...

    @abc.abstractmethod
    def close(self) -> None: ...
