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
    """An element. The copies to `tensors` may be under way until the CUDA event `done`."""

    def __init__(self, value: Any, tensors: list[torch.Tensor], done: Any) -> None:
        self._value, self._tensors, self._done = value, tensors, done

    def claim(self) -> Any:
        """On the consumer's thread. Its stream waits for the copy; the processor does not."""
        if self._tensors:
            stream = torch.cuda.current_stream(self._tensors[0].device)
            stream.wait_event(self._done)
            for tensor in self._tensors:
                # Otherwise the memory goes back to the side stream while the consumer still uses it.
                tensor.record_stream(stream)
        return self._value


class _Copier:
    def __init__(self, device: torch.device, tensor_of: Callable[[NDArray[Any]], torch.Tensor]) -> None:
        self._device, self._tensor_of = device, tensor_of
        self._stream: Any = None

    def __call__(self, value: Any) -> Copied:
        if self._device.type != "cuda":
            return Copied(self._each(value, lambda tensor: tensor.to(self._device)), [], None)
        if self._stream is None:
            self._stream = torch.cuda.Stream(self._device)
        tensors: list[torch.Tensor] = []
        before = torch.cuda.current_stream(self._device)

        def copy(source: torch.Tensor) -> torch.Tensor:
            if source.is_cuda:  # A map has made it, and its kernels may still be running.
                self._stream.wait_stream(before)
            else:  # PyTorch recycles pinned buffers, each only once the copy from it has finished.
                source = source.pin_memory()
            tensors.append(source.to(self._device, non_blocking=True))
            return tensors[-1]

        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            return Copied(self._each(value, copy), tensors, self._stream.record_event())

    def _each(self, value: Any, copy: Callable[[torch.Tensor], torch.Tensor]) -> Any:
        return convert(value, lambda array: copy(self._tensor_of(array)), (torch.Tensor, copy))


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
