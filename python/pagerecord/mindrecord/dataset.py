"""`mindspore.dataset.MindDataset`, for programs that were written against it."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import show, whole_number
from ..errors import ArgumentTypeError, PageRecordError
from ..schema import Field
from ..sources.paths import Source
from ..store.reader import Reader


class EpochsExhaustedError(PageRecordError, RuntimeError):
    """An iterator was asked for more epochs than it was made for."""


class MindDataset:
    """The rows of a set as dicts of arrays. As in MindSpore, they are shuffled anew for each epoch.

    `dataset_file` is the older name of `dataset_files`. The core chooses its own number of threads, so
    `num_parallel_workers` has no effect.
    """

    def __init__(
        self,
        dataset_files: Source | None = None,
        columns_list: Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        *,
        dataset_file: Source | None = None,
    ) -> None:
        source = dataset_file if dataset_files is None else dataset_files
        if source is None or (dataset_files is not None and dataset_file is not None):
            raise ArgumentTypeError("MindDataset takes either dataset_files or dataset_file")
        if num_parallel_workers is not None:
            whole_number("num_parallel_workers", num_parallel_workers, 1)
        if not (shuffle is None or isinstance(shuffle, bool)):
            raise ArgumentTypeError(f"shuffle must be True, False or None, not {show(shuffle)}")
        reader = Reader(source)
        if isinstance(columns_list, str):
            columns_list = [columns_list]
        self._reader = reader.select(*(sorted(reader.schema) if columns_list is None else columns_list))
        self._shuffle = shuffle is not False

    def get_dataset_size(self) -> int:
        return len(self._reader)

    def __len__(self) -> int:
        return len(self._reader)

    def get_col_names(self) -> list[str]:
        return list(self._reader.schema)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> _Epochs:
        """Each loop over the result is one epoch. Without `output_numpy`, numbers come as MindSpore tensors.

        Values are always the caller's own, whatever `do_copy` says.
        """
        return _Epochs(self, whole_number("num_epochs", num_epochs, -1), output_numpy)

    def _epoch(self, output_numpy: bool) -> Iterator[dict[str, Any]]:
        schema = self._reader._opened.schema
        fields = [schema.fields[at] for at in self._reader._fields]
        tensor = None if output_numpy else _tensor_class()
        for row in self._reader.shuffle(secrets.randbits(64)) if self._shuffle else self._reader:
            arrays = {field.name: _as_array(field, row[field.name]) for field in fields}
            if tensor is not None:
                arrays = {
                    name: tensor(one) if one.dtype.kind in "biuf" else one for name, one in arrays.items()
                }
            yield arrays


class _Epochs:
    def __init__(self, dataset: MindDataset, epochs: int, output_numpy: bool) -> None:
        self._dataset = dataset
        self._left = epochs
        self._output_numpy = output_numpy
        self._rows: Iterator[dict[str, Any]] | None = None

    def __iter__(self) -> _Epochs:
        return self

    def __next__(self) -> dict[str, Any]:
        if self._rows is None:
            if self._left == 0:
                raise EpochsExhaustedError("the iterator has given all its epochs; raise num_epochs")
            self._left -= 1
            self._rows = self._dataset._epoch(self._output_numpy)
        try:
            return next(self._rows)
        except StopIteration:
            self._rows = None
            raise


def _tensor_class() -> Any:
    try:
        from mindspore import Tensor
    except ImportError as error:
        raise ImportError("tensors need MindSpore; install it, or pass output_numpy=True") from error
    return Tensor


def _as_array(field: Field, value: Any) -> NDArray[Any]:
    if value is None or field.type == "json":
        boxed = np.empty((), dtype=object)
        boxed[()] = value
        return boxed
    if field.type == "bytes":
        return np.frombuffer(bytearray(value), dtype=np.uint8)
    if field.type == "timestamp":
        value = value.replace(tzinfo=None)
    return np.asarray(value, dtype=np.str_ if field.type == "string" else field.dtype)
