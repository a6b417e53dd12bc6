"""Whether a format returned the rows that were written. Every value of every row counts."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from workloads import Row, Workload


class WrongData(Exception):
    pass


def _is_number(spec: dict[str, Any]) -> bool:
    return "shape" not in spec and spec["type"] not in ("bytes", "string")


def payload_of(workload: Workload, rows: Sequence[Row]) -> int:
    """The bytes of all values at their declared widths, without lengths. The workloads' text is ASCII."""
    total = 0
    for name, spec in workload.schema.items():
        width = 1 if spec["type"] in ("bytes", "string") else np.dtype(spec["type"]).itemsize
        total += width * (len(rows) if _is_number(spec) else sum(map(len, map(itemgetter(name), rows))))
    return total


class Checker:
    """Reduces each row to one number, column by column, so that millions of values are quick to check."""

    def __init__(self, workload: Workload, rows: Sequence[Row], pads: bool = False) -> None:
        self._schema, self._pads = workload.schema, pads
        self._written = self._prints(rows)
        self._keys = np.array([row[workload.key] for row in rows])
        self._key = workload.key

    def __len__(self) -> int:
        return len(self._written)

    def extend(self, rows: Sequence[Row]) -> None:
        self._written = np.append(self._written, self._prints(rows))
        self._keys = np.append(self._keys, [row[self._key] for row in rows])

    def in_order(self, rows: Sequence[Row]) -> None:
        self.at(range(len(self)), rows)

    def at(self, positions: Sequence[int], rows: Sequence[Row]) -> None:
        if not np.array_equal(self._prints(rows), self._written[positions]):
            raise WrongData("other rows than were written at those positions")

    def matching(self, key: int, rows: Sequence[Row]) -> None:
        if not np.array_equal(np.sort(self._prints(rows)), np.sort(self._written[self._keys == key])):
            raise WrongData(f"other rows than those with {self._key} = {key}")

    def shuffled(self, rows: Sequence[Row]) -> None:
        self._is_shuffle(self._prints(rows))

    def batches(self, batches: Iterable[Any], size: int, shuffled: bool = True) -> None:
        prints = [self._prints(batch) for batch in batches]
        if not prints or any(len(one) != size for one in prints[:-1]) or len(prints[-1]) > size:
            raise WrongData(f"batches of another size than {size}")
        if shuffled:
            self._is_shuffle(np.concatenate(prints))
        elif not np.array_equal(np.concatenate(prints), self._written):
            raise WrongData("other rows than were written, or in another order")

    def _is_shuffle(self, prints: np.ndarray) -> None:
        if not np.array_equal(np.sort(prints), np.sort(self._written)):
            raise WrongData("other rows than were written")
        if len(self) > 20 and np.array_equal(prints, self._written):
            raise WrongData("the rows in the order of writing")

    def _prints(self, rows: Any) -> np.ndarray:
        """Of a list of dicts, a dict of columns or Arrow data."""
        prints = np.zeros(1, np.uint64)
        for name, spec in self._schema.items():
            try:
                if isinstance(rows, Sequence):
                    column = list(map(itemgetter(name), rows))
                else:
                    column = rows[name] if isinstance(rows, Mapping) else rows[name].to_numpy(False)
            except KeyError:
                raise WrongData(f"no field {name!r}") from None
            prints = (prints + self._column_prints(spec, column)) * np.uint64(0x9E3779B97F4A7C15)
            prints ^= prints >> np.uint64(29)
        return prints

    def _column_prints(self, spec: dict[str, Any], column: Any) -> np.ndarray:
        if _is_number(spec):
            return np.asarray(column, np.float64 if "float" in spec["type"] else np.int64).view(np.uint64)
        if spec["type"] == "string":
            column = map(str.encode, map(str, column))
        elif self._pads:
            column = (np.asarray(value).tobytes().rstrip(b"\0") for value in column)
        return np.fromiter(map(zlib.crc32, column), np.uint64)
