"""What the machine can do with a workload's bytes when no format is in the way."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from comparison.operations import APPENDED
from harness import in_turns, sync_paths
from pagerecord import _core

_PASSES = ("batches", "shuffled", "in_order")
# Each one's title, and the operations that it bounds.
LIMITS = {
    "copy": ("copy into reused memory, one core", _PASSES),
    "crc": ("CRC32C, one core", _PASSES),
    "write": ("synced write", ("write", "write_indexed")),
    "append": (f"synced write of {APPENDED} rows' bytes", ("append",)),
}
PIECE = 1 << 20
_START_WRITEBACK = 2


def _write(path: Path, data: np.ndarray) -> None:
    """Starts writing each piece back at once where the system can, which beats one sync at the end."""
    early = getattr(ctypes.CDLL(None), "sync_file_range", None)
    with path.open("ab") as file:
        for start in range(0, len(data), 4 * PIECE):
            file.write(data[start : start + 4 * PIECE])
            file.flush()
            if early:
                early(file.fileno(), ctypes.c_int64(0), ctypes.c_int64(0), _START_WRITEBACK)
        os.fsync(file.fileno())


def measure(
    folder: Path, operations: Collection[str], payload: int, rows: int, rounds: int
) -> dict[str, Any]:
    """For the limits that bound these operations: the bytes of one run, and each run's seconds."""
    data = np.resize(np.frombuffer(np.random.default_rng(0).bytes(PIECE), np.uint8), payload)
    pieces = [data[start : start + PIECE] for start in range(0, payload, PIECE)]
    reused = np.ones(PIECE, np.uint8)
    appended = np.resize(data[:PIECE], payload * APPENDED // rows)

    def copy() -> None:
        for piece in pieces:
            reused[: len(piece)] = piece

    def prepare(name: str) -> None:
        if name == "write":
            (folder / name).unlink(missing_ok=True)
            sync_paths([folder])

    runs: dict[str, Callable[[], object]] = {
        "copy": copy,
        "write": functools.partial(_write, folder / "write", data),
        "append": functools.partial(_write, folder / "append", appended),
        "crc": functools.partial(_core.crc32c, data),
    }
    wanted = {name: run for name, run in runs.items() if set(LIMITS[name][1]) & set(operations)}
    return {
        name: {"bytes": len(appended) if name == "append" else payload, "seconds": timing.seconds}
        for name, timing in in_turns(wanted, rounds, prepare).items()
    }
