"""A `MindDataset` pipeline as a data set of MindSpore's own class."""

from __future__ import annotations

import functools
from typing import Any

from ...pipeline import hashing
from ...pipeline.node import Element, Elements, Node, Run
from ...pipeline.plan import State
from ...pipeline.routed import fixed_mark
from ...pipeline.stream import Stream
from .checks import DatasetError
from .step import Pass, Step
from .values import exposed


class _Steps(Node):
    name = "MindDataset"

    def __init__(self, step: Step) -> None:
        super().__init__()
        self.indexed, self.length = False, step.size
        self._step, self._first = step, Pass.first()

    @property
    def is_sized(self) -> bool:
        """So that MindSpore is told the size without a pass."""
        return True

    def stream(self, run: Run, state: State) -> Elements:
        for number, row in enumerate(self._step.rows(self._first.in_epoch(run.epoch))):
            if number >= (state or 0):
                named = dict(zip(self._step.columns, map(exposed, row), strict=True))
                yield Element(named, {}, number, hashing.key(run.epoch, number), fixed_mark(number + 1))


def to_mindspore(step: Step) -> Any:
    if step.endless:
        raise DatasetError("MindSpore needs the size of a data set; call repeat() after to_mindspore()")
    dataset = Stream(_Steps(step)).to_mindspore()
    dataset.get_batch_size = functools.partial(int, step.batch_size)
    return dataset
