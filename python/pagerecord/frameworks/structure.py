"""Elements as plain nests of dicts and tuples, which every framework takes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..pipeline.collate import tuple_like
from ..ragged import Ragged


def convert(
    value: Any, tensor: Callable[[NDArray[Any]], Any], own: tuple[type, Callable[[Any], Any]] | None = None
) -> Any:
    """The same nest with `tensor` of each array of numbers.

    A Ragged becomes a dict of `values` and `offsets`, with `shapes` if its rows are not vectors and `mask` if
    they may be null. A masked array becomes a dict of `values` and `mask`. Dates and times become their
    int64 counts since 1970, and arrays of text or objects become lists. `own` is the framework's tensor
    class, and what to do with one that a map has made.
    """
    if type(value) is np.ndarray:
        if value.dtype.kind in "biufc":
            return tensor(value)
        return tensor(value.view(np.int64)) if value.dtype.kind in "mM" else value.tolist()
    if isinstance(value, Ragged):
        parts = {"values": tensor(value.values), "offsets": tensor(value.offsets)}
        if not value._is_flat and value.shapes.shape[1] > 1:
            parts["shapes"] = tensor(value.shapes)
        if value.mask is not None:
            parts["mask"] = tensor(value.mask)
        return parts
    if type(value) is dict or isinstance(value, Mapping):
        return {name: convert(item, tensor, own) for name, item in value.items()}
    if isinstance(value, np.ma.MaskedArray):
        return {"values": convert(value.data, tensor), "mask": tensor(np.ma.getmaskarray(value))}
    if isinstance(value, np.ndarray):
        return convert(np.asarray(value), tensor)
    if isinstance(value, tuple):
        return tuple_like(value, [convert(item, tensor, own) for item in value])
    if isinstance(value, list):
        return [convert(item, tensor, own) for item in value]
    return own[1](value) if own is not None and isinstance(value, own[0]) else value
