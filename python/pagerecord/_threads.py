"""How many threads the core may use."""

from __future__ import annotations

import os
import sys

from . import _core
from ._arguments import whole_number
from ._machine import usable_cpus
from ._warnings import warn

# Past this, copies are bound by memory and not by processors.
_MOST_BY_DEFAULT = 8
_MOST = 1024


def set_threads(count: int | None) -> None:
    """Sets how many threads read and write at once in this process, the calling one included.

    None gives the default: `PAGERECORD_THREADS`, or else the processors that the process may use, up to 8.
    """
    _core.set_threads(_default() if count is None else whole_number("count", count, 1, _MOST))


def leave_threads_to_workers() -> None:
    """In a worker of PyTorch's DataLoader, the workers are the parallelism."""
    data = sys.modules.get("torch.utils.data")
    if data is not None and getattr(data, "get_worker_info", bool)():
        _core.set_threads(1)


def _default() -> int:
    setting = os.environ.get("PAGERECORD_THREADS", "").strip()
    if setting and not (setting.isdecimal() and 1 <= int(setting) <= _MOST):
        message = f"PAGERECORD_THREADS is ignored: it must be a number from 1 to {_MOST}, not {setting!r}"
        warn(message)
        setting = ""
    return int(setting) if setting else min(usable_cpus(), _MOST_BY_DEFAULT)
