"""A stream from a function that gives rows. A row's id is its place in that order."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .._arguments import show
from ..errors import ArgumentTypeError, UsageError
from . import hashing
from .fingerprint import function_name
from .node import Element, Elements, Node, Run
from .plan import State
from .routed import fixed_mark


class Generated(Node):
    name = "from_generator"

    def __init__(self, rows: Callable[[], Iterable[Any]] | Iterable[Any]) -> None:
        super().__init__()
        if isinstance(rows, str | bytes | Mapping) or not (callable(rows) or isinstance(rows, Iterable)):
            raise ArgumentTypeError(f"from_generator takes a function that yields rows, not {show(rows)}")
        self.indexed = False
        self._rows = rows
        self._used = False

    def settings(self, exact: bool) -> str:
        if exact and not callable(self._rows):
            raise UsageError(
                "a cache on disk cannot tell one iterator from another; pass a generator function"
            )
        return function_name(self._rows, exact)

    def stream(self, run: Run, state: State) -> Elements:
        if isinstance(self._rows, Iterator):
            if self._used:
                raise UsageError("a generator gives its rows only once; pass the function that makes it")
            self._used = True
        rows = self._rows() if callable(self._rows) else self._rows
        if isinstance(rows, str | bytes | Mapping | None):
            raise ArgumentTypeError(
                f"from_generator's function must yield rows, but it returned {show(rows)}"
            )
        key = hashing.key(run.epoch)
        for number, row in itertools.islice(enumerate(rows), state or 0, None):
            if number % run.workers == run.worker:
                yield Element(_snapshot(row), {}, number, hashing.key(key, number), fixed_mark(number + 1))


def _snapshot(value: Any) -> Any:
    """A generator may give the same dict, list or array again, with other contents."""
    if isinstance(value, np.ndarray | bytearray):
        return value.copy()
    if type(value) is dict:
        return {name: _snapshot(item) for name, item in value.items()}
    if type(value) is list and value and isinstance(value[0], int | float | str):
        return value.copy()
    return type(value)(map(_snapshot, value)) if type(value) in (list, tuple) else value
