"""MindSpore: a GeneratorDataset, which `Model.train` takes on every back end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from mindspore.dataset import GeneratorDataset
from numpy.typing import NDArray

from ..errors import UsageError
from ..pipeline.batch import Batch
from ..pipeline.plan import Hints
from ..pipeline.stream import Transformable
from ..ragged import Ragged
from .passes import Passes, as_array


def _named(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return {
        f"column_{at}": item for at, item in enumerate(value if isinstance(value, tuple | list) else [value])
    }


def _columns(value: Any, names: list[str], hints: Hints) -> tuple[NDArray[Any], ...]:
    named = _named(value)
    if named.keys() != set(names):
        raise UsageError(f"every element must have the fields {names}, but one has {list(named)}")
    for name in names:
        if isinstance(named[name], Ragged):
            raise UsageError(
                f'field "{name}" differs in size from row to row; decode it, or pass pad= to batch()'
            )
    arrays = (as_array(name, named[name], hints.get(name)) for name in names)
    return tuple(array.astype(np.str_) if array.dtype.kind == "O" else array for array in arrays)


class _Source:
    def __init__(self, passes: Passes) -> None:
        self.passes = passes
        first = passes.first()
        self._hints = first.hints
        self.names = list(_named(first.value))
        self.sample = _columns(first.value, self.names, first.hints)

    def __iter__(self) -> Iterator[tuple[NDArray[Any], ...]]:
        return (_columns(value, self.names, self._hints) for value in self.passes)

    def __deepcopy__(self, memo: object) -> _Source:
        """MindSpore copies a data set for each iterator, and all must share one count of epochs."""
        return self


class _SizedSource(_Source):
    def __len__(self) -> int:
        return self.passes.node.size


class _Dataset(GeneratorDataset):  # type: ignore[misc]
    """It answers questions from one element. MindSpore would start a pass, which reads ahead, and on a small
    set might or might not reach the end of the epoch."""

    def output_shapes(self, estimate: bool = False) -> list[list[int]]:
        return [list(array.shape) for array in self.source.sample]

    def output_types(self) -> list[np.dtype[Any]]:
        return [array.dtype for array in self.source.sample]

    def get_batch_size(self) -> int:
        return next((node.rows for node in self.source.passes.node.walk() if isinstance(node, Batch)), 1)


def to_mindspore(dataset: Transformable[Any]) -> Any:
    if dataset._node.length == float("inf"):
        raise UsageError("MindSpore needs the size of a data set; slice an endless one, as in [:10_000]")
    passes = Passes(dataset)
    source = (_Source if passes.length is None else _SizedSource)(passes)
    return _Dataset(source, source.names, shuffle=False, num_parallel_workers=1, python_multiprocessing=False)
