"""A function of each element and of a generator that belongs to that element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import hashing
from .map import Call, Map, returned
from .node import Node


class _RandomCall(Call):
    needs_entropy = True

    def __init__(self, function: Callable[..., Any], key: int) -> None:
        super().__init__(function)
        self._key = key

    def invoke(self, value: Any, entropy: int) -> Any:
        return returned(self.function(value, np.random.Generator(np.random.PCG64(self._key << 64 | entropy))))


class RandomMap(Map):
    name = "random_map"
    random = True

    def __init__(
        self, source: Node, function: Callable[..., Any], seed: int, threads: int, processes: int
    ) -> None:
        self._seed = hashing.checked_seed(seed)
        # Two in a row, both with the default seed, must not draw the same numbers.
        earlier = sum(isinstance(node, RandomMap) for node in source.walk())
        super().__init__(source, _RandomCall(function, hashing.key(self._seed, earlier)), threads, processes)

    def settings(self, exact: bool) -> str:
        return f"{super().settings(exact)}, seed={self._seed}"
