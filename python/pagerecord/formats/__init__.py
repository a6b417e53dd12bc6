"""The formats that `convert` reads and writes, one file each, and how one is chosen."""

from __future__ import annotations

import os
from collections.abc import Sequence

from .._arguments import show, suggest
from ..errors import UsageError
from ..sources.paths import PathLike
from ..store.mindrecord_writer import MindRecordWriter
from ..store.reader import Reader
from .base import Destination, Source
from .mindrecord import MindRecordDestination
from .native import NativeDestination
from .set_destination import SetDestination
from .set_source import SetSource

_SETS: dict[str, type[SetDestination]] = {one.name: one for one in (NativeDestination, MindRecordDestination)}
DESTINATIONS: dict[str, type[Destination]] = {**_SETS}


def open_source(source: object, columns: Sequence[str] | None) -> Source:
    return SetSource(source, columns)


def create(path: PathLike, to: str | None, shards: int, overwrite: bool) -> Destination:
    """In the format `to`, or else in the one that the suffix stands for, or else in ours."""
    if to is not None:
        return _named(to).create(path, shards, overwrite)
    name = os.fsdecode(path).lower()
    by_suffix = (one for one in DESTINATIONS.values() if name.endswith(one.suffixes))
    return next(by_suffix, NativeDestination).create(path, shards, overwrite)


def open_for_append(path: PathLike, to: str | None) -> Destination:
    """A set keeps its format, whatever its name."""
    wanted = None if to is None else _named(to)
    with Reader([path]) as old:
        found, shards = _SETS[old._opened.formats[0]], len(old._opened.table.shards())
    if wanted not in (None, found):
        raise UsageError(f"{os.fsdecode(path)} is a {found.name} set, and appending cannot make it {to}")
    writer = MindRecordWriter.open_for_append(path, keep_doubles=True)
    return _SETS[writer._format](writer, shards)


def _named(to: object) -> type[Destination]:
    if not isinstance(to, str) or to not in DESTINATIONS:
        raise UsageError(f"there is no format {show(to)}; {suggest(to, DESTINATIONS, 'formats')}")
    return DESTINATIONS[to]
