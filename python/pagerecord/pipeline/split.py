"""Parts by hash. A row's part depends on its id, or on its group's value, and on nothing else in the set."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import checked_weights, show
from .._warnings import warn
from ..errors import UsageError
from ..ragged import Ragged
from . import hashing

_NULL = hashing.key(1, 1)
_NAN = hashing.key(1, 2)
_BINS = 2**16


def assign(
    fractions: Sequence[float], seed: int, earlier_splits: int, keys: Iterable[NDArray[np.uint64]]
) -> list[NDArray[np.int64]]:
    """Each part's positions, given each row's key, some rows at a time."""
    shares = checked_weights(fractions, None, "part")
    if not math.isclose(shares.sum(), 1, abs_tol=1e-6):
        raise UsageError(f"the fractions must add up to 1, as [0.8, 0.2] do, not {show(fractions)}")
    bounds = np.cumsum(shares)
    bounds /= bounds[-1]
    # The hashes that chose a part lie in one range, so they cannot divide it again.
    start = hashing.key(hashing.checked_seed(seed), 2 + earlier_splits)
    dtype = np.min_scalar_type(len(shares))
    chunks = [np.empty(0, dtype)]
    occupied = np.zeros(_BINS, bool)
    for some in keys:
        places = hashing.fractions(hashing.keys(start, some))
        occupied[(places * _BINS).astype(np.int64)] = True
        chunks.append(np.searchsorted(bounds, places, "right").astype(dtype))
    if _has_gap(np.flatnonzero(occupied)):
        raise UsageError(
            f"these rows were saved from a part of an earlier split with seed={seed}, so the same seed would "
            "not divide them as asked; pass another seed, or make all the parts in one split"
        )
    assigned = np.concatenate(chunks)
    parts = [np.flatnonzero(assigned == number) for number in range(len(shares))]
    for number, part in enumerate(parts):
        if len(assigned) and shares[number] and not len(part):
            message = (
                f"part {number} of the split is empty: there are too few rows or groups for its fraction"
            )
            warn(message, UserWarning)
    return parts


def _has_gap(bins: NDArray[np.int64]) -> bool:
    """Whether hashes leave a wider range empty than chance would, once in 10^12 times."""
    widest = (int(np.diff(bins, prepend=-1, append=_BINS).max()) - 1) / _BINS
    return (len(bins) + 1) * (1 - widest) ** len(bins) < 1e-12


def keys_of(column: Any) -> NDArray[np.uint64]:
    """64 bits for each value of a batch's column. Equal numbers have equal keys, whatever their type."""
    if isinstance(column, Ragged):
        return np.array([_NULL if one is None else _hash(one.tobytes()) for one in column], np.uint64)
    values = np.ma.getdata(column)
    if values.ndim > 1:
        keys = np.array([_hash(row.tobytes()) for row in values], np.uint64)
    elif values.dtype.kind in "biuM":
        keys = values.astype(np.int64).view(np.uint64)
    elif values.dtype.kind == "f":
        keys = _float_keys(values.astype(np.float64))
    else:
        keys = np.array([_object_key(one) for one in values.tolist()], np.uint64)
    keys[np.ma.getmaskarray(column).reshape(len(keys), -1).any(axis=1) if len(keys) else []] = _NULL
    return keys


def _float_keys(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
    keys = hashing.keys(3, values)
    keys[whole] = values[whole].astype(np.int64).view(np.uint64)
    keys[np.isnan(values)] = _NAN
    return keys


def _object_key(value: Any) -> int:
    if value is None:
        return _NULL
    if not isinstance(value, str | bytes):
        value = json.dumps(value, sort_keys=True, default=repr)
    return _hash(value.encode(errors="surrogatepass") if isinstance(value, str) else value)


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")
