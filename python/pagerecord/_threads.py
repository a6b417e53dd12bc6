"""How many threads the core may use."""

from __future__ import annotations

import os
import warnings

from . import _core

# Past this, copies are bound by memory and not by processors.
_MOST_BY_DEFAULT = 8


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure() -> None:
    """Applies PAGERECORD_THREADS, or else follows the processors that this process may use."""
    setting = os.environ.get("PAGERECORD_THREADS", "").strip()
    if setting and not (setting.isdecimal() and 1 <= int(setting) <= 1024):
        message = f"PAGERECORD_THREADS is ignored: it must be a number from 1 to 1024, not {setting!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        setting = ""
    _core.set_threads(int(setting) if setting else min(usable_cpus(), _MOST_BY_DEFAULT))
