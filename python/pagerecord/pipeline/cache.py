"""Elements computed once, and kept in memory or on disk.

Each is kept under its own position, so a partial pass leaves a partial cache, which the next pass fills.
A stream is served from the cache only once its end has been recorded, and all that comes before it.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import os
import pickle
from collections.abc import Sequence
from typing import Protocol

from ..errors import UsageError
from ..sources.paths import PathLike, absolute
from . import hashing
from .calls import PICKLE_ERRORS
from .fingerprint import describe, describe_data, digest
from .node import Element, Elements, Node, Pin, Run
from .plan import SKIPPED, Origins, Plan, Positions, Row, State, as_array

_END = -1
_STREAM_STEP = 64


class Shelf(Protocol):
    """Pickles by part and number. They are pickles so that a later step may change its rows in place."""

    def get(self, part: str, numbers: Sequence[int]) -> list[bytes | None]: ...
    def put(self, part: str, items: dict[int, bytes]) -> None: ...


class _Memory:
    def __init__(self) -> None:
        self._parts: dict[str, dict[int, bytes]] = {}

    def __reduce__(self) -> tuple[type[_Memory], tuple[()]]:
        return _Memory, ()

    def get(self, part: str, numbers: Sequence[int]) -> list[bytes | None]:
        return list(map(self._parts.get(part, {}).get, numbers))

    def put(self, part: str, items: dict[int, bytes]) -> None:
        self._parts.setdefault(part, {}).update(items)


class _Losses:
    """Tells whether the steps before a cache have skipped rows. What lacks a row must not be kept as whole.

    The pass's own count cannot tell: it has each row only once, and has those of later steps too.
    """

    def __init__(self, run: Run) -> None:
        self._counted = run.skipped
        self.run = run if run.skipped is None else dataclasses.replace(run, skipped={})

    def collect(self) -> bool:
        """Hands the rows skipped under `run` since the last call to the pass. True if there were any."""
        if self._counted is None or not self.run.skipped:
            return False
        for entropy in list(self.run.skipped):
            self._counted.setdefault(entropy, self.run.skipped.pop(entropy))
        return True


class Cache(Node):
    name = "cache"

    def __init__(self, source: Node, folder: PathLike | None) -> None:
        super().__init__(source)
        for node in source.walk():
            if node.random or not node.repeatable:
                raise UsageError(
                    f"a cache would repeat the first epoch of {node.name}() for ever; cache before it"
                )
        if source.length == math.inf:
            raise UsageError("an endless data set cannot be cached; cache before repeat()")
        self.pin = Pin.WORLD if self.indexed else Pin.RANK
        self.shelf: Shelf = _Memory()
        if folder is not None:
            from .disk_shelf import DiskShelf

            name = digest(f"{describe_data(source)} {describe(source, Pin.RANK, exact=True)}")
            self.shelf = DiskShelf(os.path.join(os.fsdecode(absolute(folder)), f"{name}.cache"))

    def plan(self, run: Run) -> Plan:
        losses, batched = _Losses(run), self.has("batch")
        return _Cached(self.shelf, self.source.plan(losses.run), losses, batched)

    def stream(self, run: Run, state: State) -> Elements:
        done, within = state or (0, None)
        part = f"{run.worker}/{run.workers}"
        key = hashing.key(run.epoch, run.worker)
        (end,) = self.shelf.get(part, [_END])
        total = 0 if end is None else pickle.loads(end)
        while done < total:
            stored = self.shelf.get(part, range(done, min(done + _STREAM_STEP, total)))
            for item in itertools.takewhile(bool, stored):
                value, hints, row_id, within = pickle.loads(item or b"")
                done += 1
                yield Element(
                    value,
                    hints,
                    row_id,
                    hashing.key(key, done, row_id),
                    functools.partial(list, (done, within)),
                )
            if None in stored:
                break
        if end is not None and done >= total:
            return
        # With a gap, as where a pass was resumed, the source takes over from the last element before it.
        fresh: dict[int, bytes] = {}
        losses, is_whole = _Losses(run), True
        for element in self.source.open(losses.run, within):
            within = element.mark()
            is_whole &= not losses.collect()
            if is_whole:
                fresh[done] = _pickled((element.value, element.hints, element.id, within))
            if len(fresh) >= _STREAM_STEP:
                self.shelf.put(part, fresh)
                fresh = {}
            done += 1
            yield element._replace(
                entropy=hashing.key(key, done, element.id), mark=functools.partial(list, (done, within))
            )
        is_whole &= not losses.collect()
        self.shelf.put(part, {**fresh, _END: _pickled(done)} if is_whole else fresh)


def _pickled(item: object) -> bytes:
    try:
        return pickle.dumps(item, protocol=4)
    except PICKLE_ERRORS as error:
        raise UsageError(f"cache() keeps elements as pickles, and cannot pickle this one: {error}") from error


class _Cached(Plan):
    def __init__(self, shelf: Shelf, source: Plan, losses: _Losses, batched: bool) -> None:
        self._shelf, self._source, self._losses = shelf, source, losses
        self._batched = batched
        self.size, self.step = source.size, source.step

    def rows(self, positions: Positions) -> list[Row]:
        wanted = as_array(positions)
        stored = self._shelf.get("", wanted.tolist())
        missing = [at for at, item in enumerate(stored) if item is None]
        made = dict(zip(missing, self._source.rows(wanted[missing]), strict=True)) if missing else {}
        # A row that is lost leaves a gap of its own. Of several batches, any may have lost one.
        if not (self._losses.collect() and self._batched) and made:
            self._shelf.put(
                "", {int(wanted[at]): _pickled(row) for at, row in made.items() if row[0] is not SKIPPED}
            )
        return [made[at] if item is None else pickle.loads(item) for at, item in enumerate(stored)]

    def locate(self, positions: Positions, whole: bool = False) -> Origins:
        return self._source.locate(positions, whole)
