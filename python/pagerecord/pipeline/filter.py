"""The elements that a function accepts. Their number is not known beforehand, so the result is a stream."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..errors import UsageError
from .calls import blame, checked_function
from .fingerprint import function_name
from .node import Elements, Node, Pin, Run, Stopped
from .plan import SKIPPED, State
from .shard import FILTER_REFUSAL


class Filter(Node):
    name = "filter"
    pin = Pin.RANK

    def __init__(self, source: Node, function: Callable[[Any], object]) -> None:
        super().__init__(source)
        self._function = checked_function("filter", function)
        if any(node.keeps_ranks_equal for node in source.walk()):
            raise UsageError(FILTER_REFUSAL)
        self.indexed = False
        self.length = math.inf if source.length == math.inf else None

    def settings(self, exact: bool) -> str:
        return function_name(self._function, exact)

    def stream(self, run: Run, state: State) -> Elements:
        for element in self.source.open(run, state):
            if run.resources is not None and run.resources.closed:
                raise Stopped
            try:
                keep = element.value is not SKIPPED and bool(self._function(element.value))
            except Exception as error:
                batched = self.has("batch")
                raise blame(error, self._function, element.id, batched)  # noqa: B904
            if keep:
                yield element
