"""The first step: the rows of a set that a sampler chooses."""

from __future__ import annotations

from collections.abc import Iterator

from .orders import Order
from .population import Population
from .samplers import Sampler
from .step import Chunk, Pass, Step
from .stored import StoredRows

_POSITIONS_AT_A_TIME = 16_384


class Sampled(Step):
    stored: StoredRows

    def __init__(self, stored: StoredRows, population: Population, sampler: Sampler) -> None:
        self.stored, self.population, self.sampler = stored, population, sampler
        self.columns = tuple(field.name for field in stored.fields)
        self.is_sharded = sampler.is_sharded()
        # Fixed here, so that copies in other processes look up the same row at each position.
        self.lookup_pass = Pass.first().in_epoch(0)

    def order(self, run: Pass) -> Order:
        return self.sampler._sample(self.population, run).order

    def count(self) -> int:
        return self.order(Pass.first().shared().in_epoch(0)).size

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        order = self.order(run)
        for start in range(0, order.size, _POSITIONS_AT_A_TIME):
            yield order.at(range(start, min(start + _POSITIONS_AT_A_TIME, order.size)))
