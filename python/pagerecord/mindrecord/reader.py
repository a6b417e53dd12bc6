"""MindSpore's FileReader: one pass over the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._arguments import show
from ..errors import ArgumentTypeError
from .errors import ParamTypeError, as_runtime_errors
from .opening import DEFAULT_CONSUMERS, in_row_order, open_files


class FileReader:
    """Reads the whole set that a name belongs to, or only the MindRecord files in a list, in its order.

    `num_consumer` is checked and has no effect: the core has its own threads.
    """

    def __init__(
        self,
        file_name: str | list[str],
        num_consumer: int = DEFAULT_CONSUMERS,
        columns: list[str] | None = None,
        operator: None = None,
    ) -> None:
        if not isinstance(columns, list | None) and columns != ():
            raise ParamTypeError(f"columns is a list of names, not {show(columns)}")
        if operator:
            raise ArgumentTypeError(f"operator is deprecated and must be None, not {show(operator)}")
        with as_runtime_errors():
            self._reader = open_files(file_name, num_consumer)
            self._declared = self._reader._opened.declared
            self._rows: Iterator[dict[str, Any]] = iter(in_row_order(self._reader, columns))

    def get_next(self) -> Iterator[dict[str, Any]]:
        """The rows that no generator of this reader has given yet. None are left after `close`."""
        with as_runtime_errors():
            while (row := next(self._rows, None)) is not None:
                yield row

    def len(self) -> int:
        """The number of rows, read or not."""
        return len(self._reader)

    def schema(self) -> dict[str, dict[str, Any]]:
        """All fields, whatever `columns` says, sorted by name."""
        specs = {field.name: field.spec() for field in self._declared.fields}
        return {name: dict(sorted(specs[name].items())) for name in sorted(specs)}

    def close(self) -> None:
        """Releases the files. It may be repeated."""
        self._rows = iter(())
        self._reader.close()
