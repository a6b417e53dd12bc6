"""JPEG, PNG and WebP to `uint8` arrays of height x width x 3, by decoders that free the GIL.

Grey is repeated in all three channels. CMYK is converted by formula, and colour profiles are ignored.
What is transparent is laid over white. 16 bits keep their high byte. The EXIF orientation is applied.
An animation gives its first frame.
"""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import simplejpeg
    from PIL import Image, UnidentifiedImageError
except ImportError as error:
    raise ImportError("decode() needs the image extra: pip install 'pagerecord[image]'") from error

# A few bytes can claim any size. Pillow warns from about here too.
MOST_PIXELS = 89_000_000
_ORIENTATION = 0x0112
# By orientation: whether to swap the axes, and then the steps along each.
_TURNS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def decode_image(data: bytes) -> NDArray[np.uint8]:
    """Raises ValueError, saying why, for anything else."""
    pixels, exif = _plain_jpeg(data) or _any_image(data)
    if (turn := _TURNS.get(_orientation(exif))) is None:
        return pixels
    swap, down, across = turn
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across])


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(f"the image has {width} x {height} pixels, more than the limit of {MOST_PIXELS:,}")


def _plain_jpeg(data: bytes) -> tuple[NDArray[np.uint8], bytes] | None:
    """The common case, straight into its array. Pillow, which gives the same pixels, decides all others."""
    if data[:2] != b"\xff\xd8":
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if colours in ("CMYK", "YCCK") or width * height > MOST_PIXELS:
            return None
        return simplejpeg.decode_jpeg(data, "RGB", fastdct=False, fastupsample=False), _jpeg_exif(data)
    except (ValueError, KeyError):
        return None


def _jpeg_exif(data: bytes) -> bytes:
    at = 2
    while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != 0xDA:  # Up to the pixels.
        if data[at + 1] == 0xFF:  # Padding.
            at += 1
            continue
        end = at + 2 + (data[at + 2] << 8 | data[at + 3])
        if data[at + 1] == 0xE1 and data[at + 4 : at + 10] == b"Exif\0\0":
            return bytes(data[at + 4 : end])
        at = end
    return b""


def _orientation(exif: bytes) -> Any:
    if not exif:
        return None
    tags = Image.Exif()
    try:
        tags.load(exif)
        return tags.get(_ORIENTATION)
    except (OSError, SyntaxError, ValueError, struct.error):  # Broken notes do not spoil the pixels.
        return None


def _any_image(data: bytes) -> tuple[NDArray[np.uint8], bytes]:
    try:
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "WEBP")) as image:
            _check_size(*image.size)
            image.load()
            return _rgb(image), image.info.get("exif", b"")
    except UnidentifiedImageError:
        raise ValueError(f"not a JPEG, PNG or WebP image; it starts with {bytes(data[:12])!r}") from None
    except (OSError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError) as error:
        raise ValueError(f"the image cannot be decoded: {error}") from None


def _rgb(image: Image.Image) -> NDArray[np.uint8]:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale.
        wide = np.asarray(image)
        grey = np.where(wide == image.info.get("transparency", -1), 255, wide >> 8).astype(np.uint8)
        return np.repeat(grey[..., None], 3, axis=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
