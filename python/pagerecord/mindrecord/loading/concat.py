"""One data set after another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..errors import SchemaError
from .step import Chunk, Pass, Step
from .values import Row, exposed


class Concat(Step):
    def __init__(self, *sources: Step) -> None:
        super().__init__(*sources)
        for source in sources:
            if source.columns != self.columns:
                raise SchemaError(
                    f"concat needs the same columns in the same order, not {list(self.columns)} and "
                    f"{list(source.columns)}; see project() and rename()"
                )

    def count(self) -> int:
        return sum(source.size for source in self.sources)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        kinds: dict[str, str] = {}
        for number, source in enumerate(self.sources):
            rows = source.rows(run.branch(number))
            for row in itertools.islice(rows, 1):
                self._check_kinds(row, kinds)
                yield [row]
            yield from ([row] for row in rows)

    def _check_kinds(self, row: Row, kinds: dict[str, str]) -> None:
        for name, array in zip(self.columns, map(exposed, row), strict=True):
            kind = f"{'string' if array.dtype.kind == 'U' else array.dtype} of rank {array.ndim}"
            # A null says nothing of its column's type.
            if array.dtype.kind != "O" and kinds.setdefault(name, kind) != kind:
                raise SchemaError(f'concat: column "{name}" is {kinds[name]}, and then {kind}')
