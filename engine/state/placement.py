"""Puts a table on the device, or in pinned host memory that the device's kernels can address."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.util.resources import require_free_memory


@dataclass(frozen=True)
class Placement:
    device: torch.device
    on_host: bool

    def place(self, table: Tensor) -> Tensor:
        """A float32 host table as a tensor of the device, wherever its bytes are."""
        if not self._pins or table.numel() == 0:
            return table.to(self.device)
        require_free_memory(table.nbytes, "a pinned copy of the graph's features or signals")
        return torch.as_tensor(_Mapped(table.pin_memory()), device=self.device)

    def zeros(self, shape: tuple[int, int], what: str) -> Tensor:
        if self._pins or self.device.type == "cpu":
            require_free_memory(4 * math.prod(shape), what)
        if not self._pins:
            return torch.zeros(shape, device=self.device)
        return torch.as_tensor(_Mapped(torch.zeros(shape, pin_memory=True)), device=self.device)

    @property
    def _pins(self) -> bool:
        return self.on_host and self.device.type != "cpu"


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
