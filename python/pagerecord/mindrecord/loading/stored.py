"""Reading rows and batches by position: those of a set, and after them the copies of a padded sample."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._arguments import show
from ...pipeline.node import Resources, Run
from ...pipeline.plan import Positions, as_array
from ...ragged import Ragged
from ...schema import TIME_TYPES, Field
from ...store.reader import Reader
from ...store.times import date_of, timestamp_of
from ..errors import as_runtime_errors
from .checks import DatasetError
from .values import Row, Value, converter

Column: TypeAlias = "NDArray[Any] | Ragged | Sequence[Value]"
"""One column of a batch's rows: as the core gathered it, or value by value."""


class StoredRows(NamedTuple):
    reader: Reader  # with the columns' fields, in their order
    padding: Mapping[str, Any]  # by field, as the reader would give it

    @property
    def fields(self) -> list[Field]:
        return [self.reader._opened.schema.fields[at] for at in self.reader._fields]

    def only(self, places: Sequence[int]) -> StoredRows:
        fields = self.fields
        return self._replace(reader=self.reader.select(*(fields[at].name for at in places)))

    def reading(self, is_pass: bool = True) -> Reading:
        """A pass checks the set's files anew, which is too much for a single row."""
        return Reading(self, Run(0, resources=Resources() if is_pass else None))


class Reading:
    def __init__(self, stored: StoredRows, run: Run) -> None:
        self._fields, self._padding = stored.fields, stored.padding
        self._converters = [(field.name, converter(field)) for field in self._fields]
        with as_runtime_errors():
            self._plan = stored.reader._node.plan(run)

    def rows(self, chunks: Iterable[Positions]) -> Iterator[Row]:
        converters = self._converters
        for chunk in chunks:
            for found in self._found(chunk):
                for row in found:
                    yield [convert(row[name]) for name, convert in converters]

    def batches_at_a_time(self, size: int) -> int:
        return self._plan.gather_step(size)

    def batches(self, positions: Positions, size: int) -> Iterator[list[Column]]:
        """These rows in batches of `size`, of which the last may be short."""
        gathered: Sequence[Any] = ()
        if not self._has_padding(positions) and all(field.type != "json" for field in self._fields):
            with as_runtime_errors():
                gathered = self._plan.gather(positions, size) or ()
        for number, start in enumerate(range(0, len(positions), size)):
            some = positions[start : start + size]
            if gathered and (columns := self._without_nulls(gathered[number][0])):
                yield columns
            elif not gathered and len(positions) > size:
                yield from self.batches(some, size)
            else:
                yield list(zip(*self.rows([some]), strict=True))

    def _without_nulls(self, batch: Mapping[str, Any]) -> list[Column] | None:
        columns: list[Column] = []
        for field in self._fields:
            column = batch[field.name]
            if field.nullable:
                if column.mask.any():
                    return None
                column = column if field.is_ragged else column.data
            columns.append(column.astype(np.str_) if field.type == "string" else column)
        return columns

    def _has_padding(self, positions: Positions) -> bool:
        return bool(self._padding) and int(as_array(positions).max()) >= self._plan.size

    def _found(self, positions: Positions) -> Iterator[Iterable[Mapping[str, Any]]]:
        """The reader's rows, a few at a time."""
        edges = [0, len(positions)]
        if self._has_padding(positions):
            edges[1:1] = (np.flatnonzero(np.diff(as_array(positions) >= self._plan.size)) + 1).tolist()
        for start, stop in itertools.pairwise(edges):
            if positions[start] >= self._plan.size:
                yield (_own_copy(self._padding) for _ in range(start, stop))
                continue
            while start < stop:
                with as_runtime_errors():
                    found = self._plan.values(positions[start : min(start + self._plan.step, stop)])
                start += len(found)
                yield found


def _own_copy(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item.copy() if isinstance(item, np.ndarray) else item for name, item in row.items()}


def padding_of(fields: Sequence[Field], sample: Mapping[str, Any]) -> dict[str, Any]:
    padding = {}
    for field in fields:
        try:
            padding[field.name] = _as_stored(field, sample[field.name])
        except (TypeError, ValueError, OverflowError):
            raise DatasetError(
                f'padded_sample, column "{field.name}": expected {field.type_text}, '
                f"found {show(sample[field.name])}"
            ) from None
    return padding


def _as_stored(field: Field, item: Any) -> Any:
    if field.type == "json" or (item is None and field.nullable):
        return item
    if field.type == "bytes":
        return memoryview(item).tobytes()
    if field.type in TIME_TYPES:
        ticks = int(np.asarray(item, field.dtype).astype(np.int64))
        return date_of(ticks) if field.type == "date" else timestamp_of(ticks)
    given = np.asarray(item)
    if given.dtype.kind not in ("U" if field.type == "string" else "biuf"):
        raise TypeError
    if field.type == "string":
        return given.item()
    with np.errstate(all="ignore"):
        array = given.astype(field.dtype)
    if array.dtype.kind != "f" and not np.array_equal(array, given):
        raise ValueError
    fits = array.ndim == len(field.shape) and all(
        wanted in (-1, size) for wanted, size in zip(field.shape, array.shape, strict=True)
    )
    return array if fits else array.reshape(field.shape)
