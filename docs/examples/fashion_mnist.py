"""Loads Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research) from its four IDX files."""

from __future__ import annotations

import gzip
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pagerecord as pr

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASSES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
SCHEMA: dict[str, dict[str, Any]] = {
    "image": {"type": "uint8", "shape": [28, 28]},
    "label": {"type": "int32", "classes": CLASSES},
}

Columns = dict[str, NDArray[Any]]


def load(folder: Path, part: str) -> Columns:
    """`part` is "train" or "t10k". The files may be gzipped or not."""
    images = _read_idx(folder / f"{part}-images-idx3-ubyte", dimensions=3)
    labels = _read_idx(folder / f"{part}-labels-idx1-ubyte", dimensions=1)
    return {"image": images, "label": labels.astype(np.int32)}


def open_part(data: Path, folder: Path, part: str) -> pr.Reader:
    """Converts it on first use. A conversion that is cut off leaves no file of this name."""
    path = folder / f"{part}.prec"
    if not path.exists():
        pr.write(path, load(data, part), overwrite=True)
    return pr.open(path)


def generate(rows: int, seed: int) -> Columns:
    """Random pixels and labels, in the same shapes."""
    rng = np.random.default_rng(seed)
    return {
        "image": rng.integers(0, 256, (rows, 28, 28), dtype=np.uint8),
        "label": rng.integers(0, 10, rows, dtype=np.int32),
    }


def _read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    found = [one for one in (path.with_name(path.name + ".gz"), path) if one.is_file()]
    if not found:
        raise FileNotFoundError(f"{path.parent} has neither {path.name}.gz nor {path.name}")
    data = found[0].read_bytes()
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        magic, *shape = struct.unpack_from(f">{1 + dimensions}I", data)
    except (EOFError, OSError, zlib.error, struct.error) as error:
        raise ValueError(f"{found[0]} is damaged or cut short: {error}") from None
    start = 4 * (1 + dimensions)
    if magic != 0x800 + dimensions or len(data) != start + math.prod(shape):
        raise ValueError(f"{found[0]} is not a whole IDX file of bytes in {dimensions} dimensions")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)
