"""PyTorch: an IterableDataset that stays right under any DataLoader."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from .. import _core
from .._arguments import whole_number
from ..errors import UsageError
from ..pipeline.epoch import warn_of_same_epoch
from ..pipeline.iterator import DataIterator, check_state, make_state
from ..pipeline.node import Run
from ..pipeline.plan import State
from ..pipeline.stream import Transformable
from .structure import convert
from .torch_devices import copying_to

_MOST_WORKERS = 1024
_MOST_STATE_BYTES = 65536


def tensor_of(array: NDArray[Any]) -> torch.Tensor:
    """It shares the array's memory, unless PyTorch cannot."""
    if (
        not array.flags.writeable
        or not array.dtype.isnative
        or (not array.flags.c_contiguous and min(array.strides) < 0)
    ):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return torch.from_numpy(array)


class _Shared:
    """What the main process tells a DataLoader's workers, which have their own copies of all else."""

    def __init__(self) -> None:
        # The epoch, when it was set, the size of the state, and that state's epoch.
        self._numbers = torch.zeros(4, dtype=torch.int64).share_memory_()
        self._state = torch.zeros(_MOST_STATE_BYTES, dtype=torch.uint8).share_memory_()
        # For each worker: whether it has yet to use the state, and whether it has finished this epoch.
        self.pending, self.finished = torch.zeros(2, _MOST_WORKERS, dtype=torch.bool).share_memory_()

    def setting(self) -> tuple[int, int]:
        return int(self._numbers[1]), int(self._numbers[0])

    def follow(self, setting: tuple[int, int]) -> None:
        if setting > self.setting():
            self._numbers[1], self._numbers[0] = setting
            self.finished[:] = False

    def set_position(self, epoch: int, position: State) -> None:
        text = json.dumps(position).encode()
        if len(text) > _MOST_STATE_BYTES:
            raise UsageError(
                f"the state has {len(text):,} bytes, more than the {_MOST_STATE_BYTES:,} that workers share"
            )
        self._state[: len(text)] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
        self._numbers[2], self._numbers[3] = len(text), epoch
        self.pending[:] = True

    def take_position(self, worker: int, workers: int, epoch: int) -> State:
        """The position to resume from, for one pass only."""
        if not self.pending[worker]:
            return None
        self.pending[worker] = False
        self.pending[workers:] = False
        is_due = int(self._numbers[3]) == epoch
        return json.loads(self._state[: int(self._numbers[2])].numpy().tobytes()) if is_due else None


class TorchDataset(IterableDataset[Any]):  # type: ignore[misc]
    """In a DataLoader the workers take steps in turns, so the order is the same with any number of them."""

    def __init__(self, dataset: Transformable[Any], device: torch.device | None) -> None:
        self._dataset = dataset
        self._device = device
        self._node = dataset._node if device is None else copying_to(dataset._node, device, tensor_of)
        self._shared = _Shared()
        self._resumed: tuple[int, State] | None = None
        self._shared.follow(dataset._epoch.setting())
        dataset._epoch.listen(self._shared.follow)

    def set_epoch(self, epoch: int) -> None:
        """As the data set's own. It reaches persistent workers too."""
        self._dataset.set_epoch(epoch)

    def state_after(self, steps: int) -> dict[str, Any]:
        """The state once this many elements of the current pass have been used, with any DataLoader.

        After `resume`, steps count from where it resumed.
        """
        self._require_indexed()
        epoch = self._shared.setting()[1]
        plan = self._node.plan(Run(epoch))
        if self._resumed is not None and self._resumed[0] == epoch and self._resumed[1] is not None:
            plan = plan.resumed(self._resumed[1])
        return make_state(self._node, epoch, plan.state(whole_number("steps", steps)))

    def resume(self, state: Mapping[str, Any]) -> None:
        """Sets the epoch to a state's, and has the next pass go on from it, with any number of workers."""
        self._require_indexed()
        self._resumed = epoch, position = check_state(self._node, state)
        self.set_epoch(epoch)
        self._shared.set_position(epoch, position)

    def _require_indexed(self) -> None:
        if not self._node.indexed:
            raise UsageError(
                "a stream's place is known only to its iterator; use torchdata's StatefulDataLoader"
            )

    def __iter__(self) -> TorchIterator:
        info = get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        if info is not None:
            if self._device is not None:
                raise UsageError(
                    "a DataLoader's workers cannot use a device; iterate to_torch(device=...) itself"
                )
            whole_number("num_workers", workers, 1, _MOST_WORKERS)
            _core.set_threads(1)  # The workers are the parallelism.
        epoch = self._shared.setting()[1]
        if worker == 0 and self._shared.finished[0] and any(node.random for node in self._node.walk()):
            warn_of_same_epoch(epoch, stacklevel=3)
        position = self._shared.take_position(worker, workers, epoch)
        if position is None and info is None:
            self._resumed = None

        def on_end(ended: int) -> None:
            self._shared.finished[worker] = ended == self._shared.setting()[1]

        iterator = DataIterator(self._node, epoch, worker, workers, on_end)
        if position is not None:
            start = position if workers == 1 else [position, 0]
            iterator.load_state_dict(make_state(self._node, epoch, start, worker, workers))
        return TorchIterator(iterator, on_device=self._device is not None)


class SizedTorchDataset(TorchDataset):
    def __len__(self) -> int:
        return self._node.size


class TorchIterator:
    """With the state methods that StatefulDataLoader looks for."""

    def __init__(self, iterator: DataIterator, on_device: bool) -> None:
        self._iterator = iterator
        self._on_device = on_device
        self.state_dict, self.load_state_dict = iterator.state_dict, iterator.load_state_dict

    @property
    def skipped(self) -> list[tuple[int, str]]:
        return self._iterator.skipped

    def __iter__(self) -> TorchIterator:
        return self

    def __next__(self) -> Any:
        value = next(self._iterator)
        return value.claim() if self._on_device else convert(value, tensor_of)


def to_torch(dataset: Transformable[Any], device: Any) -> TorchDataset:
    target = None if device is None else torch.device(device)
    sized = dataset._node.indexed and dataset._node.length != float("inf")
    return (SizedTorchDataset if sized else TorchDataset)(
        dataset, None if target is None or target.type == "cpu" else target
    )
