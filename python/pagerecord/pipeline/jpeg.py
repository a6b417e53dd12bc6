"""Ordinary JPEGs, decoded by libjpeg-turbo straight into their arrays, with the pixels that Pillow gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

_BASELINE, _SCAN, _RESTARTS, _EXIF = 0xC0, 0xDA, 0xDD, 0xE1
# Colour is interpolated between lines, so the last lines of a cut image differ from those of the whole.
_MARGIN = 4
# How the decoder says that it has read all its lines, and then found the image's proper end further on.
_STOPPED_EARLY = "extraneous bytes before marker 0xd9"


class Jpeg(NamedTuple):
    data: bytes
    height: int
    width: int
    exif: bytes
    height_at: int | None  # where the height is stored, if the image is coded from the top down in one go

    @classmethod
    def of(cls, data: bytes) -> Jpeg | None:
        """None for anything but a JPEG in grey or three colours."""
        if data[:2] != b"\xff\xd8":
            return None
        try:
            height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        except (ValueError, KeyError):
            return None
        if colours in ("CMYK", "YCCK"):
            return None
        at, exif, starts = 2, b"", {}
        while at + 4 <= len(data) and data[at] == 0xFF and data[at + 1] != _SCAN:
            marker = data[at + 1]
            end = at + 1 if marker == 0xFF else at + 2 + (data[at + 2] << 8 | data[at + 3])
            if marker == _EXIF and data[at + 4 : at + 10] == b"Exif\0\0":
                exif = exif or bytes(data[at + 4 : end])
            starts[marker], at = at, end
        # With restart markers, the decoder's complaint about the end could be about real damage.
        is_simple = (
            _BASELINE in starts and _RESTARTS not in starts and data[at + 1 : at + 2] == bytes([_SCAN])
        )
        return cls(data, height, width, exif, starts[_BASELINE] + 5 if is_simple else None)

    def decode(self, lines: int) -> NDArray[np.uint8] | None:
        """At least the top `lines` lines. None if the decoder has any complaint."""
        data, height = self.data, self.height
        if self.height_at is not None and lines + _MARGIN < height:
            # The decoder stops at the height that it is told, and most of its work is by the line.
            height = lines + _MARGIN
            data = bytearray(data)  # type: ignore[assignment]
            data[self.height_at : self.height_at + 2] = height.to_bytes(2, "big")  # type: ignore[index]
        pixels = np.empty((height, self.width, 3), np.uint8)
        try:
            simplejpeg.decode_jpeg(data, "RGB", fastdct=False, fastupsample=False, buffer=pixels)
        except ValueError as error:
            if height == self.height or not str(error).endswith(_STOPPED_EARLY):
                return None
        return pixels
