"""Drops chosen files from the page cache, and proves it. Linux only, and it needs no privilege."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_libc = ctypes.CDLL(None, use_errno=True)


def cached_pages(path: Path) -> int:
    if not (size := path.stat().st_size):
        return 0
    mapping = np.memmap(path, mode="r")
    flags = np.zeros(-(-size // mmap.PAGESIZE), np.uint8)
    if _libc.mincore(ctypes.c_void_p(mapping.ctypes.data), ctypes.c_size_t(size), flags.ctypes):
        raise OSError(ctypes.get_errno(), "mincore failed", str(path))
    return int((flags & 1).sum())


def drop(paths: Iterable[Path]) -> None:
    """Exits if a page stays, as it does where a process has it mapped."""
    for path in paths:
        # Pages that are still being read ahead survive an attempt.
        for _ in range(20):
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            if not (left := cached_pages(path)):
                break
            time.sleep(0.05)
        else:
            sys.exit(f"{path}: {left} pages stay in the page cache; give a --folder on a real disk")
