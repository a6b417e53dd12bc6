"""The processors and the memory that this process may use, within a container too."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Iterator

MEMBERSHIP, MOUNT = "/proc/self/cgroup", "/sys/fs/cgroup"


def usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min([count, *(math.ceil(numbers[0] / numbers[-1]) for numbers in quotas)])


@functools.cache
def usable_memory() -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(one[0] for one in _limits("memory", ["memory.limit_in_bytes"], ["memory.max"]))])


def _limits(controller: str, version_1: list[str], version_2: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and each above it that sets them."""
    for line in _text(MEMBERSHIP).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            folder = os.path.join(MOUNT, controllers, *parts[:depth])
            names = version_1 if controllers else version_2
            words = " ".join(_text(os.path.join(folder, name)) for name in names).split()
            # No limit is "max" or -1.
            if words and all(word.isdecimal() and int(word) for word in words):
                yield [int(word) for word in words]


def _text(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
