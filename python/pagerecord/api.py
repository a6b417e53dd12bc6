"""The functions that most programs start with."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ._arguments import show
from .errors import ArgumentTypeError
from .pipeline.dataset import Dataset
from .receipt import Receipt
from .sources.paths import PathLike, Source
from .store import inference
from .store.columns import is_columnar, named_columns
from .store.in_memory import InMemory
from .store.reader import Reader
from .store.writer import FileWriter

__all__ = ["convert", "from_arrays", "open", "write"]


def open(source: Source, version: int | None = None) -> Reader:
    """Opens a set by any of its shards or by its stem, at its newest commit or at commit `version`.

    A list, a glob or a brace pattern joins several sets with the same schema. A folder stands for the one
    set in it, or for its `part-*` sets.
    """
    return Reader(source, version)


def write(
    file_name: PathLike,
    data: Any,
    schema: Mapping[str, Mapping[str, Any]] | None = None,
    index: Iterable[str] | None = None,
    shard_num: int = 1,
    overwrite: bool = False,
) -> None:
    """Writes and commits a new set, from rows (an iterable of dicts) or from columns.

    Without `schema`, it is inferred: from all of a list or of columns, and from the start of an iterator.
    """
    columnar = is_columnar(data)
    if not columnar and (isinstance(data, str | bytes) or not isinstance(data, Iterable)):
        raise ArgumentTypeError(f"data is an iterable of dicts, or a dict of columns, not {show(data)}")
    with FileWriter(file_name, shard_num, overwrite) as writer:
        if schema is None and isinstance(data, Reader):
            schema = data.schema
        elif schema is None and columnar:
            # A column may be an iterator, which inference must not use up.
            data = named_columns(data)
            schema = inference.infer_from_columns(data)
        elif schema is None:
            schema, data = inference.infer_from_rows(data)
        writer.add_schema(schema)
        if index is not None:
            writer.add_index(index)
        if columnar:
            writer.write_columns(data)
        else:
            writer.write_raw_data(data)


def convert(
    source: Source | Reader,
    destination: PathLike,
    *,
    to: str | None = None,
    overwrite: bool = False,
    append: bool = False,
    index: Iterable[str] | None = None,
    shard_num: int | None = None,
    columns: Iterable[str] | None = None,
) -> Receipt:
    """Copies what `open` takes, or a view, into a set: all of it, or on an exception nothing.

    `to` is "pagerecord" or "mindrecord"; by default the latter for a name that ends in `.mindrecord`. The
    index and the number of shards are the source's unless given. What the format cannot hold is widened and
    listed in the receipt, or else refused in one SchemaError before any row is written.
    """
    from . import conversion

    return conversion.convert(source, destination, to, overwrite, append, index, shard_num, columns)


def from_arrays(columns: Any) -> Dataset:
    """A data set over a dict of arrays or lists, a DataFrame or an Arrow table. Arrays are not copied."""
    return InMemory.of(columns)
