"""A last step that hands each element to a device, ahead of use. It leaves saved states as they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..pipeline.map import Call, Map
from ..pipeline.node import Node
from ..pipeline.prefetch import Prefetch


class _Delivery(Map):
    def settings(self, exact: bool) -> None:
        return None


def delivered(source: Node, deliver: Callable[[Any], Any], ahead: int) -> Node:
    node = _Delivery(source, Call(deliver))
    return Prefetch(node, ahead) if ahead else node
