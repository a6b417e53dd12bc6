"""Encoded images into RGB arrays. The rules are in `images.py`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .. import _core
from .._arguments import show, suggest, whole_number
from ..errors import ArgumentTypeError, RowError, UsageError
from ..schema import Field
from . import hashing
from .calls import Damaged
from .map import Call, Map
from .node import Node, Run
from .plan import Hints, Row


class _DecodeCall(Call):
    can_join = True

    def __init__(self, names: tuple[str, ...], crop: tuple[int, ...], key: int) -> None:
        from .images import Crop, decode_image

        super().__init__(decode_image)
        self._crop = Crop(crop[0], crop[1], 0, 0) if crop else None
        self._key = key
        self._shape = (*(crop or (-1, -1)), 3)
        self.needs_entropy = bool(crop)
        self._names = names
        # The last hints seen, the fields to decode, and the hints after that.
        self._known: tuple[Hints, list[str], Hints] | None = None

    def __call__(self, row: Row, entropy: int) -> Row:
        value, hints = row
        if not isinstance(value, Mapping):
            raise UsageError(f"decode takes rows that are dicts, not {show(value)}")
        known = self._known
        if known is None or not hints or known[0] != hints:
            names = self._choose(value, hints)
            decoded = {
                one: Field(one, "uint8", self._shape, one in hints and hints[one].nullable) for one in names
            }
            self._known = known = (hints, names, {**hints, **decoded})
        crop = self._crop
        if crop is not None:  # The same for each field, so that an image and its mask stay aligned.
            bits = hashing.key(self._key, entropy)
            crop = crop._replace(down=(bits >> 32) / 2**32, across=bits % 2**32 / 2**32)
        return {**value, **{name: self._decode(name, value[name], crop) for name in known[1]}}, known[2]

    def _choose(self, row: Mapping[str, Any], hints: Hints) -> list[str]:
        for name in self._names:
            if name not in row:
                raise UsageError(f'there is no field "{name}" to decode; {suggest(name, row, "fields")}')
        encoded = [
            name
            for name in row
            if isinstance(row[name], bytes) or (name in hints and hints[name].type == "bytes")
        ]
        media = {name: json.loads(hints[name].attributes).get("media") for name in encoded if name in hints}
        marked = [name for name in media if media[name] == "image"]
        names = list(self._names) or marked or [name for name in encoded if not media.get(name)]
        if not (self._names or marked) and len(names) != 1:
            raise UsageError(
                f'decode needs to know which fields are images: name them, as in decode("image"), or declare '
                f'them with "media": "image"; the fields of bytes are {encoded}'
            )
        return names

    def _decode(self, name: str, data: Any, crop: object) -> Any:
        if data is None:
            return None
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UsageError(f'field "{name}" holds {type(data).__name__}, not the bytes of an image')
        try:
            return self.function(data, crop)
        except ValueError as error:
            raise Damaged(RowError(f'field "{name}": {error}')) from None


class Decode(Map):
    name = "decode"

    def __init__(
        self,
        source: Node,
        names: tuple[str, ...],
        threads: int | None,
        crop: int | tuple[int, int] | None,
        seed: int,
    ) -> None:
        if not all(isinstance(name, str) for name in names):
            raise ArgumentTypeError(f"decode takes the names of fields, not {show(names)}")
        if source.has("batch"):
            raise UsageError("decode works on rows; call it before batch()")
        sizes = () if crop is None else crop if isinstance(crop, tuple | list) else (crop, crop)
        if crop is not None and len(sizes) != 2:
            raise UsageError(f"crop is a height and a width, not {show(crop)}")
        self._crop = tuple(whole_number("a side of crop", size, 1) for size in sizes)
        self._seed = hashing.checked_seed(seed)
        self.random = bool(self._crop)
        super().__init__(
            source,
            _DecodeCall(names, self._crop, hashing.key(self._seed, 3)),
            1 if threads is None else threads,
        )
        self._names = names
        self._automatic = threads is None

    def settings(self, exact: bool) -> str:
        return ", ".join([*self._names, *[f"crop={self._crop}, seed={self._seed}"] * self.random])

    def threads(self, run: Run) -> int:
        return _core.threads() if self._automatic else super().threads(run)
