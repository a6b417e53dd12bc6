"""PyTorch: an IterableDataset that stays right under any DataLoader."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import IterableDataset, get_worker_info

from .._arguments import whole_number
from .._threads import leave_threads_to_workers
from ..errors import UsageError
from ..pipeline.iterator import DataIterator, check_state, make_state
from ..pipeline.node import Run
from ..pipeline.plan import State
from ..pipeline.stream import Transformable
from .structure import convert
from .torch_devices import copying_to

_MOST_WORKERS = 1024
# On a larger tensor PyTorch wakes its threads, which then spin on the processors that the reader needs.
_MOST_STATE_BYTES = 30_000


def tensor_of(array: NDArray[Any]) -> torch.Tensor:
    """It shares the array's memory, unless PyTorch cannot."""
    if array.flags.writeable:
        try:
            return torch.from_numpy(array)
        except ValueError:  # Its byte order or its strides.
            pass
    return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))


class _Shared:
    """What the main process tells a DataLoader's workers, which have their own copies of all else."""

    def __init__(self) -> None:
        self.__setstate__((torch.zeros(40 + _MOST_WORKERS + _MOST_STATE_BYTES, dtype=torch.uint8),))

    def __getstate__(self) -> tuple[torch.Tensor]:
        return (self._memory,)

    def __setstate__(self, state: tuple[torch.Tensor]) -> None:
        """A spawned worker gets the same memory. Any other copy gets its own, for its own workers."""
        self._memory = state[0].share_memory_()
        numbers, finished, pending, self._state = np.split(self._memory.numpy(), [32, 40, 40 + _MOST_WORKERS])
        # The epoch, when it was set, the size of the state (0 for none), and that state's epoch.
        self._numbers = numbers.view(np.int64)
        # Whether each worker has yet to use the state, and whether the first has finished this epoch.
        self._pending, self.finished = pending.view(bool), finished.view(bool)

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
        self._state[: len(text)] = np.frombuffer(text, np.uint8)
        self._numbers[2], self._numbers[3] = len(text), epoch
        self._pending[:] = True

    def position(self, epoch: int) -> State:
        """Where the pass that is under way, or about to start, begins."""
        size, due = self._numbers[2:].tolist()
        return json.loads(self._state[:size].tobytes()) if size and due == epoch else None

    def start_pass(self, worker: int, workers: int, epoch: int) -> State:
        """The position to begin at. One that was set holds for one pass only."""
        if not self._pending[worker]:
            self._numbers[2] = 0
        self._pending[worker] = False
        self._pending[workers:] = False
        return self.position(epoch)


class TorchDataset(IterableDataset[Any]):  # type: ignore[misc]
    """In a DataLoader the workers take steps in turns, so the order is the same with any number of them.

    A stream's rows are dealt to the workers instead, and each makes batches of its own.
    """

    def __init__(self, dataset: Transformable[Any], device: torch.device | None) -> None:
        self._dataset = dataset
        self._device = device
        self._node = dataset._node if device is None else copying_to(dataset._node, device, tensor_of)
        self._shared = _Shared()
        self._follow_epoch()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._follow_epoch()

    def _follow_epoch(self) -> None:
        self._shared.follow(self._dataset._epoch.setting())
        self._dataset._epoch.listen(self._shared.follow)

    def set_epoch(self, epoch: int) -> None:
        """As the data set's own. It reaches persistent workers too."""
        self._dataset.set_epoch(epoch)

    def state_after(self, steps: int) -> dict[str, Any]:
        """The state once this many elements of the current pass have been used, with any DataLoader.

        After `resume`, steps count from where it resumed. For each whole step that `skip_damaged` has
        dropped, the state is one step early.
        """
        self._require_indexed()
        epoch = self._shared.setting()[1]
        plan = self._node.plan(Run(epoch))
        if (start := self._shared.position(epoch)) is not None:
            plan = plan.resumed(start)
        # The short ones of uneven ranks may be asked about the others' last step.
        is_uneven = any(node.name == "shard" and not node.keeps_ranks_equal for node in self._node.walk())
        if whole_number("steps", steps) > plan.size + is_uneven:
            raise UsageError(
                f"this pass has {plan.size} steps, not {steps}; count from the start of the epoch, "
                "or from where it resumed"
            )
        return make_state(self._node, epoch, plan.state(int(steps)))

    def resume(self, state: Mapping[str, Any]) -> None:
        """Sets the epoch to a state's, and has the next pass go on from it, with any number of workers."""
        self._require_indexed()
        epoch, position = check_state(self._node, state)
        if position is not None:
            self._node.plan(Run(epoch)).resumed(position)  # A bad one is refused here, not in a worker.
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
            leave_threads_to_workers()
        epoch = self._shared.setting()[1]
        is_second_pass = worker == 0 and bool(self._shared.finished[0])
        position = self._shared.start_pass(worker, workers, epoch)

        def on_end(ended: int) -> None:
            if worker == 0:
                self._shared.finished[0] = ended == self._shared.setting()[1]

        iterator = DataIterator(self._node, epoch, worker, workers, on_end, is_second_pass)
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
    sized = dataset._node.is_sized
    return (SizedTorchDataset if sized else TorchDataset)(
        dataset, None if target is None or target.type == "cpu" else target
    )
