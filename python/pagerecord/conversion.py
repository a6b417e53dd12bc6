"""The course of a conversion, the same for all formats: look, refuse or report, copy, commit."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable

from . import _core, formats
from ._arguments import show, whole_number
from .errors import ArgumentTypeError, CorruptionError, ExistsError, RowError, SchemaError, UsageError
from .formats.base import Destination, Findings, Source
from .receipt import Receipt
from .sources.paths import PathLike, absolute, is_stem

_REDRAW_SECONDS = 0.2


def convert(
    given: object,
    path: PathLike,
    to: str | None,
    overwrite: bool,
    append: bool,
    index: Iterable[str] | None,
    shard_num: int | None,
    columns: Iterable[str] | None,
) -> Receipt:
    absolute(path)
    for name, flag in (("overwrite", overwrite), ("append", append)):
        if not isinstance(flag, bool):
            raise ArgumentTypeError(f"{name} must be True or False, not {show(flag)}")
    if append and overwrite:
        raise UsageError("a conversion can append or overwrite, not both")
    if append and shard_num is not None:
        raise UsageError("appending cannot change the number of shards")
    shards = None if shard_num is None else whole_number("shard_num", shard_num, 1, _core.MAX_SHARDS)
    index_fields, selected = _names("index", index), _names("columns", columns)

    with contextlib.ExitStack() as stack:
        source = stack.enter_context(contextlib.closing(formats.open_source(given, selected)))
        # Before the source is inspected, which can take long: the destination may be taken or locked.
        if append:
            destination = formats.open_for_append(path, to)
        else:
            destination = _create(path, to, shards or source.shards, overwrite)
        stack.callback(destination.close)
        progress = stack.enter_context(contextlib.closing(_Progress()))

        progress.show("inspecting the source")
        findings = Findings()
        fields = source.inspect(findings)
        destination.prepare(source, fields, index_fields, findings)
        if findings.refusals:
            raise SchemaError(f"{os.fsdecode(path)}: nothing was written: {'. '.join(findings.refusals)}")
        rows = _copy(source, [field.name for field in fields], destination, progress)
        progress.show("committing")
        destination.commit()
    return Receipt(
        format=destination.name,
        rows_in=source.rows,
        rows_out=rows,
        schema={field.name: field.spec() for field in destination.fields},
        index_fields=list(destination.index_fields),
        changes=findings.changes,
    )


def _names(what: str, given: Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    if not isinstance(given, str) and isinstance(given, Iterable):
        names = list(given)
        if all(isinstance(name, str) for name in names):
            return names
    raise ArgumentTypeError(f"{what} is a list of names, not {show(given)}")


def _create(path: PathLike, to: str | None, shards: int, overwrite: bool) -> Destination:
    stem = absolute(path)
    # With several shards the name itself is not needed, so the files would land beside the folder.
    if os.path.isdir(stem) and not is_stem(stem):
        raise UsageError(f"{os.fsdecode(path)} names a folder; add a file name")
    _refuse_part_of_a_set(stem)
    try:
        return formats.create(path, to, shards, overwrite)
    except ExistsError as error:
        fact, advised, _ = str(error).partition("; pass overwrite=True")
        if not advised:
            raise
        raise ExistsError(error.errno, f"{fact}; use the option overwrite or append") from None


def _refuse_part_of_a_set(path: bytes) -> None:
    """A shard names its set as a source, but as a destination it would be the stem of a second set."""
    name = os.fsdecode(path)
    if path.endswith(b".db") and _core.is_data_file(path[:-3]):
        raise UsageError(f"{name} is the name of a set's index; the destination comes last and is a stem")
    # What is too damaged to tell its set may still be replaced.
    with contextlib.suppress(CorruptionError):
        if _core.is_data_file(path) and (stem := _core.stem_of(path)) != path:
            raise UsageError(f"{name} is a shard; to replace its set, name the stem, {os.fsdecode(stem)}")


def _copy(source: Source, names: list[str], destination: Destination, progress: _Progress) -> int:
    done = 0
    for batch in source.batches(names):
        try:
            done += destination.write(batch)
        except RowError as error:
            raise RowError(f"counting from row {done} of the source: {error}") from None
        if progress.is_due():
            progress.show(f"{done:,} of {source.rows:,} rows ({done * 100 // source.rows}%)")
    return done


class _Progress:
    """One line on standard error, if that is a terminal. Closing erases it."""

    def __init__(self) -> None:
        self._terminal = sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None
        self._width = 0
        self._due = 0.0

    def is_due(self) -> bool:
        now = time.monotonic()
        if now < self._due:
            return False
        self._due = now + _REDRAW_SECONDS
        return True

    def show(self, text: str) -> None:
        if self._terminal is not None:
            # A terminal that has gone must not cost the conversion.
            with contextlib.suppress(OSError):
                print(f"\r{text:<{self._width}}\r", end="", file=self._terminal, flush=True)
            self._width = len(text)

    def close(self) -> None:
        self.show("")
