"""Puts a table on the device, or in pinned host memory that the device's kernels can address."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Placement:
    device: torch.device
    on_host: bool

    def place(self, table: Tensor) -> Tensor:
        """A float32 host table as a tensor of the device, wherever its bytes are."""
        if self.device.type == "cpu" or not self.on_host or table.numel() == 0:
            return table.to(self.device)
        return torch.as_tensor(_Mapped(table.pin_memory()), device=self.device)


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
