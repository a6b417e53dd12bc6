"""Disjoint parts of a data set.

All parts are cut from one pass, which depends on the seed alone. So they hold the same rows in every epoch
and every process.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._arguments import show
from ...errors import ArgumentTypeError, UsageError
from ...pipeline.plan import as_array
from . import orders
from .checks import DatasetError
from .orders import Order
from .population import Population
from .reordering import Reordering
from .samplers import Sampler
from .source import Sampled
from .step import Chunk, Pass, Step


class _Cut(NamedTuple):
    run: Pass
    total: int
    kept: range
    key: int | None  # of the permutation from which `kept` is taken


def parts_of(step: Step, sizes: object, randomize: bool) -> list[Step]:
    if step.is_sharded:
        raise DatasetError("a sharded data set cannot be split: each rank would make other parts")
    if step.endless:
        raise DatasetError("an endless data set cannot be split; split before repeat()")
    first = Pass.first().shared()
    edges = itertools.pairwise([0, *itertools.accumulate(_counts(sizes, step.size))])
    # By the size too, so that a part is split independently of the split that made it.
    key = first.branch(1).branch(step.size).key if randomize else None
    return [_part(step, _Cut(first.in_epoch(0), step.size, range(*edge), key)) for edge in edges]


def _counts(sizes: Any, total: int) -> list[int]:
    if not isinstance(sizes, list):
        raise ArgumentTypeError(f"sizes must be a list, not {show(sizes)}")
    are_counts = all(isinstance(size, int | np.integer) for size in sizes)
    if not (are_counts or all(isinstance(size, float) for size in sizes)) or not sizes or min(sizes) <= 0:
        raise UsageError(f"sizes must be all counts or all fractions, each above 0, not {show(sizes)}")
    if are_counts:
        if sum(sizes) != total:
            raise DatasetError(f"the sizes add up to {sum(sizes)}, but the data set has {total} elements")
        return list(map(int, sizes))
    if not math.isclose(sum(sizes), 1, abs_tol=1e-5):
        raise UsageError(f"the fractions must add up to 1, not {sum(sizes)}")
    counts = [round(size * total) for size in sizes]
    # The first part gets what rounding leaves over, and the first that can spare it gives what is lacking.
    spare = total - sum(counts)
    counts[next((at for at, count in enumerate(counts) if count + spare > 0), 0)] += spare
    if min(counts) < 1 or not all(round(size * total) for size in sizes):
        raise DatasetError(f"the fractions {show(sizes)} of {total} elements would leave a part empty")
    return counts


def _part(step: Step, cut: _Cut) -> Step:
    if step.is_row_by_row:
        return step.over(_part(step.source, cut))
    if isinstance(step, Sampled):
        return Sampled(step.stored, step.population, _PartSampler(step.sampler, cut))
    return _StreamPart(step, cut)


class _PartSampler(Sampler):
    """A part of a shuffled source is shuffled anew each epoch, within itself."""

    def __init__(self, whole: Sampler, cut: _Cut) -> None:
        super().__init__()
        self._whole, self._cut = whole, cut

    def _sample(self, population: Population, run: Pass) -> Population:
        return super()._sample(self._whole._sample(population, self._cut.run), run)

    def _is_random(self) -> bool:
        return self._whole.is_shuffled()

    def _choose(self, population: Population, key: int) -> Order:
        cut = self._cut
        _check_total(population.size, cut)
        part = orders.listed(cut.kept)
        if cut.key is not None:
            part = part.of(orders.permuted(cut.total, cut.key))
        return orders.permuted(part.size, key).of(part) if self._is_random() else part


class _StreamPart(Reordering):
    def __init__(self, source: Step, cut: _Cut) -> None:
        super().__init__(source)
        self._cut = cut

    def count(self) -> int:
        return len(self._cut.kept)

    def chunks(self, run: Pass) -> Iterator[Chunk]:
        cut, done = self._cut, 0
        order = orders.listed(range(cut.total)) if cut.key is None else orders.permuted(cut.total, cut.key)
        for chunk in self.source.chunks(cut.run):
            if (done := done + len(chunk)) > cut.total:
                break
            ranks = as_array(order.at(range(done - len(chunk), done)))
            kept = np.flatnonzero((ranks >= cut.kept.start) & (ranks < cut.kept.stop))
            if len(kept):
                yield [chunk[at] for at in kept] if self.stored is None else as_array(chunk)[kept]
        _check_total(done, cut)


def _check_total(found: int, cut: _Cut) -> None:
    if found != cut.total:
        raise DatasetError(
            f"the data set had {cut.total} elements when it was split, but their number changes from pass to "
            "pass; split before the step that causes this"
        )
