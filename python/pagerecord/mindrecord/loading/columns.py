"""Steps that choose and name columns, and the rule for where a function's results go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from .checks import DatasetError, distinct, places_of
from .step import Chunk, Pass, Step


class Project(Step):
    is_row_by_row = True

    def __init__(self, source: Step, columns: Sequence[str]) -> None:
        super().__init__(source)
        self.columns = tuple(columns)
        self._places = places_of(columns, source.columns)
        self.stored = None if source.stored is None else source.stored.only(self._places)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        for chunk in self.source.chunks(run):
            yield [[row[at] for at in self._places] for row in chunk] if self.stored is None else chunk


class Rename(Step):
    is_row_by_row = True

    def __init__(self, source: Step, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__(source)
        names = dict(zip(places_of(old, source.columns), new, strict=True))
        self.columns = distinct([names.get(at, name) for at, name in enumerate(source.columns)])
        self.stored = source.stored

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        return self.source.chunks(run)


class Rewiring:
    """A function's outputs take the places of its inputs if they are as many, and otherwise come first."""

    def __init__(self, columns: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.inputs, self.outputs = places_of(inputs, columns), tuple(outputs)
        self._kept = [at for at in range(len(columns)) if at not in self.inputs]
        self.columns = distinct(self.merged(columns, outputs))

    def results(self, returned: Any) -> tuple[Any, ...]:
        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) != len(self.outputs):
            raise DatasetError(
                f"the function gave {len(results)} values for the columns {list(self.outputs)}; "
                "name one for each in output_columns"
            )
        return results

    def merged(self, row: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        if len(results) != len(self.inputs):
            return [*results, *(row[at] for at in self._kept)]
        merged = list(row)
        for at, result in zip(self.inputs, results, strict=True):
            merged[at] = result
        return merged
