"""Rows and columns on their way to the core, with the values of compressed fields replaced by stored ones.

Values are held back and compressed some megabytes at a time. The rows before a bad one are passed on before
its error is raised, so that the error of a call is always that of its first bad row.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from ..errors import RowError
from ..schema import Field, Schema
from .compression import Layout, compress, compressed_positions

_HELD_BYTES = 4 << 20
_HELD_ROWS = 4096
_CONSTANT = frozenset({int, float, bool, type(None), np.int32, np.int64, np.float32, np.float64})

Convert: TypeAlias = Callable[[int, Any, int], Any]
_Piece: TypeAlias = tuple[list[tuple[Any, Any]], int]


class _Converted(NamedTuple):
    """What `convert` gave for a value. The core does not take it as it is, and so asks again."""

    value: Any


class _Held:
    """The values of one compressed field that wait to be compressed."""

    def __init__(self, position: int, field: Field, convert: Convert) -> None:
        self.position, self.name = position, field.name
        self._field, self._convert = field, convert
        self._layout = Layout(field)
        self._dtype = field.dtype
        self._heads: list[bytes | None] = []
        self._values: list[bytes] = []

    def add(self, value: Any, number: int) -> int:
        """Keeps a copy of a value, and returns its size."""
        kind, layout = type(value), self._layout
        plain: Any = None
        if kind is str and self._field.type == "string":
            with contextlib.suppress(UnicodeEncodeError):
                plain = value.encode()
        elif (kind is bytes and self._field.type == "bytes") or (kind is np.ndarray and self._suits(value)):
            plain = value
        if plain is None or len(plain) > _core.MAX_VALUE_SIZE:
            plain = self._convert(self.position, value, number)
        if plain is None:
            head, plain = None, b""
        elif self._field.shape:
            head = layout.head.pack(plain.nbytes, *[plain.shape[axis] for axis in layout.free])
            plain = plain.tobytes()
        else:
            head = layout.head.pack(len(plain))
        self._heads.append(head)
        self._values.append(plain)
        return len(plain)

    def _suits(self, array: Any) -> bool:
        shape = self._field.shape
        return (
            array.dtype == self._dtype
            and 0 < array.ndim == len(shape)
            and 0 < array.nbytes <= _core.MAX_VALUE_SIZE
            and (array.shape == shape or all(a in (-1, b) for a, b in zip(shape, array.shape, strict=True)))
        )

    def take(self, first: int, count: int) -> list[bytes | None]:
        """The stored forms of the first `count` values, whose rows count from `first`. All are let go."""
        heads, bodies = self._heads[:count], compress(self._values[:count])
        self._heads, self._values = [], []
        if max(map(len, bodies)) + self._layout.head.size > _core.MAX_VALUE_SIZE:
            number = first + max(range(count), key=lambda at: len(bodies[at]))
            raise RowError(f'row {number}, field "{self.name}": the value would take 2 GiB when stored')
        return [head and head + body for head, body in zip(heads, bodies, strict=True)]


def compressed_rows(
    schema: Schema, rows: Iterator[Any], as_dict: Callable[[Any, int], dict[str, Any]], convert: Convert
) -> tuple[Iterator[dict[str, Any]], functools.partial[Any]]:
    """The rows for the core, and the `convert` that goes with them."""
    return _rows(schema, rows, as_dict, convert), functools.partial(_convert_once, convert)


def _convert_once(convert: Convert, position: int, value: Any, number: int) -> Any:
    return value.value if type(value) is _Converted else convert(position, value, number)


def _rows(
    schema: Schema, rows: Iterator[Any], as_dict: Callable[[Any, int], dict[str, Any]], convert: Convert
) -> Iterator[dict[str, Any]]:
    positions = compressed_positions(schema)
    fields = [_Held(at, schema.fields[at], convert) for at in positions]
    others = [(name, at) for name, at in schema.positions.items() if at not in positions]
    keys, first, is_over = schema.positions.keys(), 0, False
    while not is_over:
        held: list[dict[str, Any]] = []
        size, failure = 0, None
        try:
            for number, given in enumerate(rows, first):
                row = dict(given if type(given) is dict and given.keys() == keys else as_dict(given, number))
                # An iterator may fill the same objects again for its next row.
                for name, at in others:
                    if (kind := type(value := row[name])) in _CONSTANT:
                        size += 8
                    elif kind is str or kind is bytes:
                        size += len(value)
                    elif kind is np.ndarray and value.dtype.kind in "biuf":
                        row[name] = value.copy()
                        size += value.nbytes
                    else:
                        value = convert(at, value, number)
                        row[name] = _Converted(value.copy() if isinstance(value, np.ndarray) else value)
                        size += 0 if value is None else memoryview(value).nbytes
                for field in fields:
                    size += field.add(row[field.name], number)
                    row[field.name] = None
                held.append(row)
                if size >= _HELD_BYTES or len(held) == _HELD_ROWS:
                    break
            else:
                is_over = True
        except Exception as error:
            failure = error
        for field in fields if held else ():
            for row, stored in zip(held, field.take(first, len(held)), strict=True):
                row[field.name] = stored
        yield from held
        if failure is not None:
            raise failure
        first += len(held)


def compressed_pieces(schema: Schema, pieces: Iterable[_Piece], convert: Convert) -> Iterator[_Piece]:
    """The same for what `columns.pieces` gives."""
    fields = [_Held(at, schema.fields[at], convert) for at in compressed_positions(schema)]
    first = 0
    for piece, rows in pieces:
        sources = [(field, *piece[field.position]) for field in fields]
        start = 0
        while start < rows:
            stop, size, failure = start, 0, None
            try:
                while stop < rows and size < _HELD_BYTES:
                    for field, values, is_null in sources:
                        value = None if is_null is not None and is_null[stop] else values[stop]
                        size += field.add(value, first + stop)
                    stop += 1
            except Exception as error:
                failure = error
            if stop > start:
                part = [(one[start:stop], None if null is None else null[start:stop]) for one, null in piece]
                for field in fields:
                    part[field.position] = (field.take(first + start, stop - start), None)
                yield part, stop - start
            if failure is not None:
                raise failure
            start = stop
        first += rows
