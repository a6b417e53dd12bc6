"""The rows that a sampler chooses among."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...pipeline.plan import Positions, as_array
from ...store.reader import Reader
from ..errors import SchemaError, as_runtime_errors
from .orders import Order, listed


class Population(NamedTuple):
    reader: Reader  # with all fields
    order: Order  # gives positions in the reader, or past its end for padding
    file_rows: list[int]

    @classmethod
    def of(cls, reader: Reader, padded: int) -> Population:
        file_rows = [*reader._opened.file_rows(), padded]
        return cls(reader, listed(range(len(reader) + padded)), file_rows)

    @property
    def size(self) -> int:
        return self.order.size

    def chosen(self, order: Order) -> Population:
        """A sampler's output has no files any more, so it counts as one."""
        return Population(self.reader, order.of(self.order), [order.size])

    def classes(self, column: str) -> list[Positions]:
        """The places of each value of a field, by the value's text. Nulls and padding have no class."""
        self._check_class_column(column)
        if not self.size:
            return []
        positions = as_array(self.order.at(range(self.size)))
        places = np.flatnonzero(positions < len(self.reader))
        with as_runtime_errors():
            labels = self.reader._column(column, positions[places])
        known: NDArray[np.bool_] = ~np.ma.getmaskarray(labels)
        names, numbers = np.unique(np.asarray(labels)[known], return_inverse=True)
        groups = np.split(places[known][np.argsort(numbers, kind="stable")], np.cumsum(np.bincount(numbers)))
        return [groups[at] for at in sorted(range(len(names)), key=lambda at: str(names[at]))]

    def _check_class_column(self, column: str) -> None:
        opened = self.reader._opened
        with as_runtime_errors():
            field = opened.schema.fields[opened.schema.position(column)]
        if not field.is_scalar or field.type == "json":
            raise SchemaError(f'class_column "{column}" must be a scalar field, not {field.type_text}')
        if "mindrecord" in opened.formats and column not in self.reader.index_fields:
            raise SchemaError(
                f'class_column "{column}" is not indexed; the index has {", ".join(self.reader.index_fields)}'
            )
