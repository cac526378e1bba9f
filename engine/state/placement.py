"""Puts a table on the device, or in pinned host memory that the device's kernels can address."""

import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from engine.util.resources import free_bytes, require_free_memory

_PORTABLE_AND_MAPPED = 3


@dataclass(frozen=True)
class Placement:
    device: torch.device
    on_host: bool
    on_disk: bool = False
    """Only edge features are. The rest is then on the device."""

    @property
    def pins(self) -> bool:
        return self.on_host and self.device.type != "cpu"

    def place(self, table: Tensor) -> Tensor:
        """A float32 host table as a tensor of the device, wherever its bytes are."""
        if not self.pins or table.numel() == 0:
            return table.to(self.device)
        require_free_memory(table.nbytes, "a pinned copy of the graph's features or signals")
        return self._address(table.pin_memory())

    def zeros(self, shape: tuple[int, int], what: str) -> Tensor:
        if self.pins or self.device.type == "cpu":
            require_free_memory(4 * math.prod(shape), what)
        if not self.pins:
            return torch.zeros(shape, device=self.device)
        return self._address(torch.zeros(shape, pin_memory=True))

    def filled(self, shape: tuple[int, int], fill: Callable[[np.ndarray], None], what: str) -> Tensor:
        """On the host."""
        require_free_memory(4 * math.prod(shape), what)
        fill(table := np.empty(shape, np.float32))
        return self.adopt(table)

    def adopt(self, table: np.ndarray) -> Tensor:
        """A host table, left where it is."""
        if not self.pins:
            return torch.from_numpy(table)
        runtime, mapped = torch.cuda.cudart(), _Mapped(torch.from_numpy(table))
        torch.cuda.check_error(
            int(runtime.cudaHostRegister(table.ctypes.data, table.nbytes, _PORTABLE_AND_MAPPED))
        )
        weakref.finalize(mapped, lambda: runtime.cudaHostUnregister(table.ctypes.data)).atexit = False
        return torch.as_tensor(mapped, device=self.device)

    def _address(self, pinned: Tensor) -> Tensor:
        return torch.as_tensor(_Mapped(pinned), device=self.device)


def free_memory(device: torch.device) -> int:
    """What torch could still allocate, beside other processes and under its own cap."""
    if device.type == "cpu":
        return free_bytes()
    free, total = torch.cuda.mem_get_info(device)
    cap = int(total * torch.cuda.get_per_process_memory_fraction(device))
    return min(free + torch.cuda.memory_reserved(device), cap) - torch.cuda.memory_allocated(device)


class _Mapped:
    """Presents pinned memory as a CUDA array; with unified addressing its pointer is valid on both sides."""

    def __init__(self, pinned: Tensor) -> None:
        self._pinned = pinned  # the tensor made from this object keeps it alive
        self.__cuda_array_interface__ = {
            "shape": tuple(pinned.shape),
            "typestr": "<f4",
            "data": (pinned.data_ptr(), False),
            "version": 2,
        }
