"""A process for each format, so that none meets another's threads, heap or libraries."""

from __future__ import annotations

import gc
import importlib
import multiprocessing
import os
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from comparison.trial import Trial
from workloads import WORKLOADS

_trial: Trial | None = None


def _load(format_name: str, workload: str, rows: int, root: Path) -> dict[str, Any]:
    global _trial
    _trial = None
    gc.unfreeze()
    gc.collect()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    adapter = importlib.import_module(f"formats.{format_name}")
    _trial = Trial(adapter, WORKLOADS[workload], list(WORKLOADS[workload].rows(rows)), root)
    # The input and the imported modules must not make each collection during a run slow.
    gc.freeze()
    return _trial.describe()


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_trial, method)(*arguments)


class Worker(ProcessPoolExecutor):
    def __init__(self, format_name: str) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.format_name = format_name

    def load(self, workload: str, rows: int, root: Path) -> Future[dict[str, Any]]:
        """Starts a new `Trial`, and gives its description."""
        return self.submit(_load, self.format_name, workload, rows, root)

    def call(self, method: str, *arguments: Any) -> Any:
        """Calls a method of the `Trial`, and waits for it."""
        return self.submit(_call, method, *arguments).result()
