"""One format's runs on one workload, and the check of what each operation returns."""

from __future__ import annotations

import functools
import gc
import shutil
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from comparison.checks import Checker, WrongData, payload_of
from comparison.operations import APPENDED, BATCH, OPERATIONS
from formats import OURS
from harness import drain, sync_paths
from workloads import Row, Workload

# One call of these is too short to time, so a run makes as many as fit its time.
MOST_CALLS = {"row": 20_000, "where": 2000, "open": 100}
RUN_SECONDS = 0.03
CHECKED_CALLS, CHECK_SECONDS = 300, 0.15


def _timed(run: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


class Trial:
    """`check(operation)` must come before `run(operation)`. Both give seconds for one pass, write or call."""

    def __init__(self, adapter: ModuleType, workload: Workload, rows: list[Row], root: Path) -> None:
        self.adapter, self.workload, self.rows, self.root = adapter, workload, rows, root
        self.checker = Checker(workload, rows, getattr(adapter, "PADS", False))
        self._written: set[str] = set()
        self._open: Any = None
        self._calls = 1
        self._runs = 0

    def describe(self) -> dict[str, Any]:
        able = [name for name, one in OPERATIONS.items() if not one.needs or hasattr(self.adapter, one.needs)]
        payload = payload_of(self.workload, self.rows)
        return {"name": self.adapter.NAME, "rows": len(self.rows), "payload": payload, "operations": able}

    def size(self) -> int:
        """A peer's with its index, and ours without."""
        folder = self._set("write") if self.adapter.__name__ == f"formats.{OURS}" else self._set()
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    def check(self, operation: str) -> float:
        self.close()
        self._runs = 0
        try:
            if operation in ("write", "write_indexed"):
                return self._check_write(operation)
            self._warm()
            if operation == "append":
                return self._check_append()
            return self._check_calls(operation) if operation in MOST_CALLS else self._check_pass(operation)
        except WrongData as error:
            raise WrongData(f"{self.adapter.NAME}, {OPERATIONS[operation].title}: it gave {error}") from None

    def run(self, operation: str) -> float:
        self._runs += 1
        if operation in ("write", "write_indexed"):
            return self._write(operation)
        if operation == "append":
            return self._append()
        if operation in MOST_CALLS:
            return self._time_calls(operation) / self._calls
        start = self._pass(operation)
        return _timed(lambda: drain(start()))[0]

    def close(self) -> None:
        self._open = None
        gc.collect()

    def _bound(self, function: str, folder: Path, *arguments: Any) -> Callable[[], Any]:
        return functools.partial(getattr(self.adapter, function), folder, self.workload, *arguments)

    def _set(self, write: str | None = None) -> Path:
        """The folder that this write filled. By default, the set that is read."""
        write = write or ("write_indexed" if hasattr(self.adapter, "write_indexed") else "write")
        if write not in self._written:
            self._write(write)
        return self.root / write

    def _warm(self) -> None:
        buffer = bytearray(1 << 20)
        for path in filter(Path.is_file, self._set().rglob("*")):
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass

    def _write(self, operation: str) -> float:
        folder = self.root / operation
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        # Otherwise the timed sync would pay for the deletion.
        sync_paths([folder, self.root])
        self._written.add(operation)
        return _timed(self._bound(operation, folder, self.rows))[0]

    def _check_write(self, operation: str) -> float:
        seconds = self._write(operation)
        if hasattr(self.adapter, "open_set"):
            positions = np.linspace(0, len(self.rows) - 1, 100, dtype=int).tolist()
            self._check_holds(self._set(operation), positions)
        else:
            self.checker.in_order(list(self._bound("in_order", self._set(operation))()))
        return seconds

    def _check_holds(self, folder: Path, positions: list[int]) -> None:
        data = self._bound("open_set", folder)()
        if len(data) != len(self.checker):
            raise WrongData(f"{len(data)} rows instead of {len(self.checker)}")
        self.checker.at(positions, [data[position] for position in positions])

    def _append(self) -> float:
        count = len(self.checker)
        rows = [dict(self.rows[number % len(self.rows)]) for number in range(count, count + APPENDED)]
        if "id" in self.workload.schema:
            for number, row in enumerate(rows, count):
                row["id"] = number
        self.checker.extend(rows)
        return _timed(self._bound("append", self._set(), rows))[0]

    def _check_append(self) -> float:
        seconds = self._append()
        self._check_holds(self._set(), [0, *range(len(self.checker) - APPENDED - 1, len(self.checker))])
        return seconds

    def _pass(self, operation: str) -> Callable[[], Iterable[Any]]:
        return self._bound(operation, self._set(), *([BATCH] if operation == "batches" else []))

    def _check_pass(self, operation: str) -> float:
        start = self._pass(operation)
        # The collector would walk the kept rows again and again, which a timed pass is spared.
        gc.disable()
        try:
            # Not `list(start())`, which would ask some formats for their length at a cost.
            seconds, elements = _timed(lambda: [element for element in start()])  # noqa: C416
            if operation == "batches":
                self.checker.batches(elements, BATCH)
            else:
                getattr(self.checker, operation)(elements)
            del elements
        finally:
            gc.enable()
        return seconds

    def _arguments(self, operation: str, count: int) -> list[int]:
        """New ones for each run. Every format gets the start of the same sequence."""
        positions = np.random.default_rng(self._runs).integers(len(self.rows), size=count).tolist()
        return [self.rows[one][self.workload.key] for one in positions] if operation == "where" else positions

    def _check_calls(self, operation: str) -> float:
        opened = self._bound("open_set", self._set())
        if operation == "open":
            seconds, row = _timed(lambda: opened()[0])
            self.checker.at([0], [row])
            times = [seconds]
        else:
            self._open, times = opened(), []
            # The first call may finish the opening, so there are at least two, and its time does not count.
            deadline = time.perf_counter() + CHECK_SECONDS
            for argument in self._arguments(operation, CHECKED_CALLS):
                times.append(self._check_call(operation, argument))
                if time.perf_counter() > deadline and len(times) >= 2:
                    break
        self._calls = max(1, min(MOST_CALLS[operation], int(RUN_SECONDS / np.median(times[1:] or times))))
        return times[-1]

    def _check_call(self, operation: str, argument: int) -> float:
        start = time.perf_counter()
        if operation == "row":
            rows = [self._open[argument]]
        else:
            rows = list(self._open.where(**{self.workload.key: argument}))
        seconds = time.perf_counter() - start
        if operation == "row":
            self.checker.at([argument], rows)
        else:
            self.checker.matching(argument, rows)
        return seconds

    def _time_calls(self, operation: str) -> float:
        data, arguments = self._open, self._arguments(operation, self._calls)
        conditions = [{self.workload.key: one} for one in arguments] if operation == "where" else []
        opened = self._bound("open_set", self._set())

        def row() -> None:
            for position in arguments:
                data[position]

        def where() -> None:
            for condition in conditions:
                list(data.where(**condition))

        def first() -> None:
            for _ in arguments:
                opened()[0]

        return _timed({"row": row, "where": where, "open": first}[operation])[0]
