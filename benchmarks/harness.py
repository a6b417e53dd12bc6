"""Timing in turns, and the report."""

from __future__ import annotations

import argparse
import collections
import contextlib
import gc
import os
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pagerecord import _core


@dataclass(frozen=True)
class Timing:
    seconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def rate_text(self, rows: int) -> str:
        """The median, then the slowest and the fastest run."""
        slowest, fastest = (short(rows / one) for one in (max(self.seconds), min(self.seconds)))
        return f"{short(rows / self.median)} ({slowest}-{fastest})"


def short(rate: float) -> str:
    if rate < 1000:
        return f"{rate:.0f}"
    return f"{rate / 1e6:.3g}M" if rate >= 999_500 else f"{rate / 1e3:.3g}k"


def in_turns(
    runs: Mapping[str, Callable[[], object]], rounds: int, prepare: Callable[[str], None] = lambda name: None
) -> dict[str, Timing]:
    """Times each run once a round, so that a slow spell of the machine hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            prepare(name)
            gc.collect()
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: Timing(values) for name, values in seconds.items()}


def drain(elements: Iterable[object]) -> None:
    collections.deque(elements, maxlen=0)


def options_of(description: str | None, rounds: int, rows: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--folder", type=Path, default=Path("build"), help="where to write; on a real disk")
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--rows", type=int, default=rows)
    return parser.parse_args()


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


def print_rates(timings: Mapping[str, Timing], rows: int) -> None:
    rounds = len(next(iter(timings.values())).seconds)
    print(f"{machine()}\nRows a second over {rows:,} rows: median (slowest-fastest) of {rounds}.\n")
    print_table(["", "rows a second"], [[name, one.rate_text(rows)] for name, one in timings.items()])


def sync_folder(folder: Path) -> None:
    """For a peer that does not sync what it writes."""
    sync_paths((*folder.iterdir(), folder))


def sync_paths(paths: Iterable[Path | str]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), "")
    return (
        f"{model} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}; "
        f"PageRecord on {_core.threads()} threads, CRC32C by {_core.CRC32C}"
    )


def table(header: list[str], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *lines))


def print_table(header: list[str], lines: list[list[str]]) -> None:
    print(table(header, lines))


def names_from(choices: Iterable[str]) -> Callable[[str], list[str]]:
    """An option's type: some of `choices` with commas between them. They keep the order of `choices`."""
    known = list(choices)

    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"unknown {sorted(unknown)}; choose from {','.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def meets(what: str, ratio: float, target: float) -> bool:
    print(f"{what}: {ratio:.2f}x (target {target:g}x){'' if ratio >= target else '  MISSED'}")
    return ratio >= target
