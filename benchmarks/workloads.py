"""The data that the benchmarks read."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

import fashion_mnist

Row: TypeAlias = dict[str, Any]


def small_rows(count: int) -> list[dict[str, Any]]:
    """Fashion-MNIST's training rows: 784 bytes and a label."""
    data = fashion_mnist.load(fashion_mnist.DEBIAN_FOLDER, "train")
    pairs = zip(data["image"][:count], data["label"][:count].tolist(), strict=True)
    return [{"image": image.tobytes(), "label": label} for image, label in pairs]


def image_rows(count: int) -> Iterator[dict[str, Any]]:
    """60 to 160 KB of incompressible bytes, and one of 1,000 labels."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield {"image": rng.bytes(int(rng.integers(60_000, 160_000))), "label": int(rng.integers(1000))}


def _named_image_rows(count: int) -> Iterator[dict[str, Any]]:
    for number, row in enumerate(image_rows(count)):
        yield {"file_name": f"{number:08}.jpg", **row}


def _token_rows(count: int) -> Iterator[dict[str, Any]]:
    """16 to 512 tokens below 50,257."""
    rng = np.random.default_rng(0)
    for number in range(count):
        yield {"id": number, "tokens": rng.integers(50_257, size=rng.integers(16, 513), dtype=np.int32)}


def _table_rows(count: int) -> Iterator[dict[str, Any]]:
    """`name` is unique, `city` is one of 300, and `label` one of 1,000. The floats are exact as float32."""
    rng = np.random.default_rng(0)
    step = 10_000
    for start in range(0, count, step):
        # Always a whole step, so that fewer rows are the start of more.
        integers = rng.integers([2**40, 300, 1000], size=(step, 3)).tolist()
        floats = rng.standard_normal((step, 4), np.float32).tolist()
        for number in range(start, min(start + step, count)):
            user, city, label = integers[number - start]
            yield {
                "id": number,
                "user": user,
                **dict(zip(_FEATURES, floats[number - start], strict=True)),
                "name": f"{number * 2_654_435_761 % 2**32:08x}",
                "city": f"city {city}",
                "label": label,
            }


@dataclass(frozen=True)
class Workload:
    schema: dict[str, dict[str, Any]]
    size: int
    key: str
    """The field that is queried, and the only one indexed."""
    make: Callable[[int], Iterable[dict[str, Any]]]
    large_rows: bool = False
    """Tells a peer to read fewer rows a call."""

    def rows(self, most: int | None = None) -> Iterator[dict[str, Any]]:
        """The same on every call: all, or the first `most`."""
        return iter(self.make(self.size if most is None else min(most, self.size)))


def _schema(**types: str) -> dict[str, dict[str, Any]]:
    return {name: {"type": kind} for name, kind in types.items()}


_FEATURES = ("x0", "x1", "x2", "x3")
WORKLOADS = {
    "images": Workload(
        _schema(file_name="string", image="bytes", label="int32"),
        5000,
        "label",
        _named_image_rows,
        large_rows=True,
    ),
    "small": Workload(_schema(image="bytes", label="int32"), 60_000, "label", small_rows),
    "tokens": Workload(
        {**_schema(id="int64"), "tokens": {"type": "int32", "shape": [-1]}}, 100_000, "id", _token_rows
    ),
    "table": Workload(
        _schema(id="int64", user="int64", **dict.fromkeys(_FEATURES, "float32"))
        | _schema(name="string", city="string", label="int32"),
        500_000,
        "label",
        _table_rows,
    ),
}


def photo_jpegs(count: int, width: int = 500, height: int = 375) -> Iterator[bytes]:
    """Noise with the spectrum of photographs, in which detail falls off as 1/f, at quality 90."""
    from PIL import Image

    rng = np.random.default_rng(0)
    side = 2 * width
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 2 / side
    planes = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(4, side, side))) / frequency)
    planes /= planes.std()
    # Mostly brightness, with less colour.
    scene = np.clip(128 + 45 * planes[0] + 15 * planes[1:], 0, 255).astype(np.uint8).transpose(1, 2, 0)
    for top, left in rng.integers(0, width, (count, 2)):
        encoded = io.BytesIO()
        Image.fromarray(scene[top : top + height, left : left + width]).save(encoded, "JPEG", quality=90)
        yield encoded.getvalue()
