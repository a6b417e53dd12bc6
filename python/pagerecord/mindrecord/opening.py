"""What FileReader and MindPage share: opening by MindSpore's rules, and the order of a row's keys."""

from __future__ import annotations

import os

from .._warnings import warn
from ..errors import SchemaError
from ..store.reader import Reader
from .checks import checked_file_name, checked_number
from .errors import ParamValueError

DEFAULT_CONSUMERS = 4


def open_files(file_name: str | list[str], num_consumer: int) -> Reader:
    """A name opens its whole set, and a list the files in it. Scalars come as they were written."""
    is_list = isinstance(file_name, list)
    names = [checked_file_name(name) for name in (file_name if is_list else [file_name])]
    if not names:
        raise ParamValueError("the list of files is empty")
    checked_number("num_consumer", num_consumer, 1, max(os.cpu_count() or 1, DEFAULT_CONSUMERS))
    try:
        reader = Reader._open(file_name, only_listed=is_list, as_written=True)
    except SchemaError:
        # Only MindRecord's scalars are widened, so the two formats join by their declared types alone.
        reader = Reader._open(file_name, only_listed=is_list)
    if is_list:
        warn_of_unlisted_shards(reader, names)
    return reader


def in_row_order(reader: Reader, columns: list[str] | None = None) -> Reader:
    """A view with the scalar fields sorted, then the others as `columns` lists them, or else sorted."""
    schema = reader._opened.schema
    fields = [
        schema.fields[at] for at in dict.fromkeys(map(schema.position, columns or sorted(schema.positions)))
    ]
    scalars = sorted(field.name for field in fields if field.is_scalar)
    return reader.select(*scalars, *(field.name for field in fields if not field.is_scalar))


def warn_of_unlisted_shards(reader: Reader, names: list[str]) -> None:
    opened = reader._opened
    listed = set(map(os.path.realpath, names))
    paths = [os.path.realpath(os.fsdecode(path)) for path, _ in opened.table.shards()]
    for kind, (_, _, count, *_) in zip(opened.formats, opened.addresses, strict=True):
        shards, paths = paths[:count], paths[count:]
        if kind == "pagerecord" and 0 < (named := len(listed.intersection(shards))) < count:
            warn(
                f"{shards[0]}: the list names {named} of the {count} shards of a PageRecord set, "
                "but such a set is always read whole",
                RuntimeWarning,
            )
