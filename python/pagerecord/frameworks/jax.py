"""JAX: elements as arrays on a device."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from .._arguments import whole_number
from ..errors import UsageError
from ..pipeline.node import Node
from .delivery import delivered
from .structure import convert


def to_jax(source: Node, device: Any, prefetch: int) -> Node:
    # Asked here, since JAX's settings can be the calling thread's own.
    device = jax.config.jax_default_device if device is None else device
    device = jax.local_devices(backend=device)[0] if isinstance(device, str) else device
    deliver = functools.partial(_deliver, device, _has_64_bits())
    return delivered(source, deliver, whole_number("prefetch", prefetch))


def _has_64_bits() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.int64) == np.int64)


def _deliver(device: Any, wide: bool, value: Any) -> Any:
    def put(array: NDArray[Any]) -> jax.Array:
        if not wide and array.dtype.kind in "iu" and array.dtype.itemsize == 8:
            narrow = array.astype(f"{array.dtype.kind}4")
            if (narrow != array).any():  # JAX would keep the low bits, and say nothing.
                raise UsageError(
                    f"{array[narrow != array].flat[0]} does not fit the 32 bits that JAX gives integers; "
                    "set jax_enable_x64, or leave the field out with select"
                )
            array = narrow
        result: jax.Array = jax.device_put(array, device)
        return result

    with contextlib.nullcontext() if wide == _has_64_bits() else jax.enable_x64(wide):
        return convert(value, put, (jax.Array, lambda array: jax.device_put(array, device)))
