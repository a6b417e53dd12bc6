"""`mindspore.dataset`, as far as `MindDataset` needs it: `import pagerecord.mindrecord.dataset as ds`."""

from __future__ import annotations

import importlib
from typing import Any

from . import config
from .loading.mind_dataset import MindDataset
from .loading.operations import Dataset as Dataset
from .loading.samplers import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    SequentialSampler,
    Shuffle,
    SubsetRandomSampler,
    SubsetSampler,
)

__all__ = [
    "DistributedSampler",
    "MindDataset",
    "PKSampler",
    "RandomSampler",
    "SequentialSampler",
    "Shuffle",
    "SubsetRandomSampler",
    "SubsetSampler",
    "config",
]


def __getattr__(name: str) -> Any:
    """The transforms are MindSpore's own, so that `ds.vision.Decode()` keeps its meaning."""
    if name in ("audio", "text", "transforms", "vision"):
        return importlib.import_module(f"mindspore.dataset.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
