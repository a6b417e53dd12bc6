"""The data that the benchmarks read."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

import fashion_mnist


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
