"""Iterators over epochs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._arguments import whole_number
from .checks import DatasetError
from .step import Pass, Step
from .values import exposed


class Epochs:
    """Each loop over it is one epoch. Its random choices follow the seed that was set when it was made."""

    def __init__(self, step: Step, num_epochs: int, output_numpy: bool, as_dicts: bool) -> None:
        self._step, self._output_numpy, self._as_dicts = step, output_numpy, as_dicts
        self._epochs = whole_number("num_epochs", num_epochs, -1)
        self._first = Pass.first()
        self._begun = 0
        self._elements: Iterator[Any] | None = None
        self._has_failed = False

    def get_col_names(self) -> list[str]:
        return list(self._step.columns)

    def __iter__(self) -> Epochs:
        return self

    def __next__(self) -> Any:
        if self._elements is None:
            self._elements = self._begin()
        try:
            return next(self._elements)
        except BaseException as error:
            # What is left of a failed epoch is lost, which must not pass for its end.
            self._elements, self._has_failed = None, not isinstance(error, StopIteration)
            raise

    def _begin(self) -> Iterator[Any]:
        if self._has_failed:
            raise DatasetError("an error has ended this iterator; create a new one")
        if self._begun == self._epochs:
            raise DatasetError("the iterator has given all its epochs; raise num_epochs")
        convert = exposed if self._output_numpy else _tensor_maker()
        rows, names = self._step.rows(self._first.in_epoch(self._begun)), self._step.columns
        self._begun += 1
        if self._as_dicts:
            return (dict(zip(names, map(convert, row), strict=True)) for row in rows)
        return (list(map(convert, row)) for row in rows)


def _tensor_maker() -> Any:
    try:
        from mindspore import Tensor
    except ImportError as error:
        raise ImportError("tensors need MindSpore; install it, or pass output_numpy=True") from error

    def convert(value: Any) -> Any:
        array = exposed(value)
        return Tensor(array) if array.dtype.kind in "biuf" else array

    return convert
