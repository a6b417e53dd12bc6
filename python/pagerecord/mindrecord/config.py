"""The seed of every random choice that a `MindDataset` makes, as in `mindspore.dataset.config`."""

from __future__ import annotations

import sys
from typing import Any

from .._arguments import whole_number

__all__ = ["get_seed", "set_seed"]

# MindSpore's default, which stands for "not set" there too.
UNSET = 5489

_seed = UNSET


def set_seed(seed: int) -> None:
    """Makes the epochs of iterators that are created from now on repeatable.

    If MindSpore is imported, its data set seed is set too, since its random transforms follow that.
    """
    global _seed
    _seed = whole_number("seed", seed, 0, 2**32 - 1)
    if (theirs := _mindspore_config()) is not None:
        theirs.set_seed(_seed)


def get_seed() -> int:
    """MindSpore's seed if it is imported and has one, or else the one given to `set_seed`."""
    theirs = _mindspore_config()
    seed = UNSET if theirs is None else int(theirs.get_seed())
    return _seed if seed == UNSET else seed


def _mindspore_config() -> Any:
    return getattr(sys.modules.get("mindspore.dataset"), "config", None)
