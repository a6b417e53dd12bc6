"""Copies to a PyTorch device, made ahead of use. For CUDA, from pinned memory and on a side stream."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray

from ..errors import UsageError
from ..pipeline.node import Node
from .delivery import delivered
from .structure import convert

_AHEAD = 2


class Copied:
    """An element whose copy may still be under way."""

    def __init__(self, value: Any, tensors: list[torch.Tensor], done: Any) -> None:
        self._value, self._tensors, self._done = value, tensors, done

    def claim(self) -> Any:
        """On the consumer's thread. Its stream waits for the copy; the processor does not."""
        if self._done is not None:
            for tensor in self._tensors:
                stream = torch.cuda.current_stream(tensor.device)
                # Otherwise the memory goes back to the side stream while the consumer still uses it.
                tensor.record_stream(stream)
            if self._tensors:
                stream.wait_event(self._done)
        return self._value


class _Copier:
    def __init__(self, device: torch.device, tensor_of: Callable[[NDArray[Any]], torch.Tensor]) -> None:
        self._device, self._tensor_of = device, tensor_of
        self._stream: Any = None

    def __call__(self, value: Any) -> Copied:
        tensors: list[torch.Tensor] = []
        pinned = self._device.type == "cuda"

        def copy(host: torch.Tensor) -> torch.Tensor:
            # PyTorch recycles pinned buffers, each only once the copy from it has finished.
            source = host.pin_memory() if pinned and host.device.type == "cpu" else host
            tensors.append(source.to(self._device, non_blocking=pinned))
            return tensors[-1]

        def copy_all() -> Any:
            return convert(value, lambda array: copy(self._tensor_of(array)), (torch.Tensor, copy))

        if not pinned:
            return Copied(copy_all(), tensors, None)
        self._stream = self._stream or torch.cuda.Stream(self._device)
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            return Copied(copy_all(), tensors, self._stream.record_event())


def copying_to(source: Node, device: torch.device, tensor_of: Callable[[NDArray[Any]], torch.Tensor]) -> Node:
    """A node whose elements are `Copied`."""
    if device.type == "cuda":
        if not torch.cuda.is_available():
            raise UsageError(
                f'device="{device}" needs a GPU and a CUDA build of PyTorch, and one of them is missing'
            )
        # Here, since the current device is the calling thread's own.
        device = torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)
    return delivered(source, _Copier(device, tensor_of), _AHEAD)
