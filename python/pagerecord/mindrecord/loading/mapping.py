"""Steps that call a user's function on each element: `map` and `filter`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...pipeline.calls import Failure, Operation
from ...pipeline.node import Resources
from ...pipeline.threads import on_threads
from .checks import DatasetError, call, places_of
from .columns import Rewiring
from .step import Chunk, Pass, Step
from .values import Row, exposed, from_result

_ROWS_FOR_A_THREAD = 8


class Map(Step):
    is_row_by_row = True

    def __init__(
        self, source: Step, functions: Sequence[Callable[..., Any]], wiring: Rewiring, threads: int
    ) -> None:
        super().__init__(source)
        self._functions, self._wiring, self._threads = functions, wiring, threads
        self.columns = wiring.columns

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        rows = self.source.rows(run)
        return ([self._apply(row)] for row in rows) if self._threads == 1 else self._on_threads(rows)

    def _on_threads(self, rows: Iterator[Row]) -> Iterator[Chunk]:
        operations: tuple[Operation] = (lambda row, _: (self._apply(row[0]), {}),)
        with contextlib.closing(Resources()) as resources:
            while held := list(itertools.islice(rows, _ROWS_FOR_A_THREAD * self._threads)):
                work: list[Any] = [(row, {}) for row in held]
                for result in on_threads(operations, work, range(len(work)), self._threads, resources):
                    if isinstance(result, Failure):
                        raise result.error
                    yield [result[0]]

    def _apply(self, row: Row) -> Row:
        wiring = self._wiring
        values = inputs = tuple(exposed(row[at]) for at in wiring.inputs)
        for function in self._functions:
            returned = call(function, *values)
            values = returned if isinstance(returned, tuple) else (returned,)
        blobs = {id(one) for at, one in zip(wiring.inputs, inputs, strict=True) if isinstance(row[at], bytes)}
        results = [
            from_result(name, value, blobs)
            for name, value in zip(wiring.outputs, wiring.results(values), strict=True)
        ]
        return wiring.merged(row, results)


class Filter(Step):
    def __init__(self, source: Step, predicate: Callable[..., Any], inputs: Sequence[str]) -> None:
        super().__init__(source)
        self.is_filtered = True
        self._predicate = predicate
        self._places = places_of(inputs, source.columns)

    def count(self) -> int:
        rows = self.source.rows(Pass.first().in_epoch(0))
        return sum(map(self._keeps, itertools.islice(rows, self.source.size if self.endless else None)))

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        return ([row] for row in self.source.rows(run) if self._keeps(row))

    def _keeps(self, row: Row) -> bool:
        answer = call(self._predicate, *(exposed(row[at]) for at in self._places))
        try:
            return bool(answer)
        except ValueError:
            raise DatasetError(f"a predicate must give one truth value, not {np.size(answer)}") from None
