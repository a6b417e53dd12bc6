"""The randomness of pipelines: pure functions of seeds and positions.

Saved runs and stored splits depend on every bit, so nothing here may change, and nothing here uses NumPy's
generators, whose streams may.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import whole_number

_GOLDEN = 0x9E3779B97F4A7C15
_MASK = 2**64 - 1


def checked_seed(seed: object) -> int:
    return whole_number("seed", seed, 0, _MASK)


def key(*numbers: int) -> int:
    """64 bits that depend on each number and on their order."""
    result = 0
    for number in numbers:
        result = _core.mix(((result ^ number) + _GOLDEN) & _MASK)
    return result


def keys(start: int | NDArray[np.uint64], numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """One more round of `key`, for each of a vector of 64-bit integers."""
    x: NDArray[np.uint64] = (numbers.view(np.uint64) ^ np.asarray(start, np.uint64)) + np.uint64(_GOLDEN)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def fractions(bits: NDArray[np.uint64]) -> NDArray[np.float64]:
    """From 0 up to, but not including, 1."""
    return (bits >> np.uint64(11)).astype(np.float64) / 2.0**53
