"""How many threads the core may use."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import warnings

from . import _core
from ._arguments import whole_number

# Past this, copies are bound by memory and not by processors.
_MOST_BY_DEFAULT = 8
_MOST = 1024


def set_threads(count: int | None) -> None:
    """Sets how many threads read and write at once in this process, the calling one included.

    None gives the default: `PAGERECORD_THREADS`, or else the processors that the process may use, up to 8.
    """
    _core.set_threads(_default() if count is None else whole_number("count", count, 1, _MOST))


def usable_cpus() -> int:
    """By the affinity mask, and by the quota that a container sets."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *_quotas("/proc/self/cgroup", "/sys/fs/cgroup")])


def leave_threads_to_workers() -> None:
    """In a worker of PyTorch's DataLoader, the workers are the parallelism."""
    data = sys.modules.get("torch.utils.data")
    if data is not None and getattr(data, "get_worker_info", bool)():
        _core.set_threads(1)


def _default() -> int:
    setting = os.environ.get("PAGERECORD_THREADS", "").strip()
    if setting and not (setting.isdecimal() and 1 <= int(setting) <= _MOST):
        message = f"PAGERECORD_THREADS is ignored: it must be a number from 1 to {_MOST}, not {setting!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        setting = ""
    return int(setting) if setting else min(usable_cpus(), _MOST_BY_DEFAULT)


def _quotas(membership: str, mount: str) -> list[int]:
    """In processors, of this process's control group and those above it, in either version."""
    quotas = []
    for line in _text(membership).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = [part for part in path.split("/") if part]
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for depth in range(len(parts) + 1):
            folder = os.path.join(mount, controllers, *parts[:depth])
            with contextlib.suppress(ValueError):  # No such file, or "max".
                quota, period = map(int, " ".join(_text(os.path.join(folder, one)) for one in names).split())
                if quota > 0 < period:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _text(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
