"""Notices on a GPU, with no wait for the host, that `edge_index` no longer holds the edges that were sorted.

The forward pass then writes NaN. The host learns of it later, through pinned memory.
"""

import ctypes
import functools
import itertools

import numpy as np
import torch
from torch import Tensor

from engine.kernels import cuda

CAUSE = (
    "edge_index was refilled where the host could not see it (through .data or another library, or under a "
    "CUDA graph), so attention gave NaN rather than the old graph's answer."
)
_THREADS, _EDGES_A_THREAD = 256, 4
_REPORT_SLOTS = 4096
_serials = itertools.count(1)


class _Watch(ctypes.Structure):
    """Mirrors csrc/watch_edges.cu."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("copy", "stale", "report")),
        *((name, ctypes.c_longlong) for name in ("row_stride", "edge_stride", "edges")),
        ("serial", ctypes.c_int),
    )


@functools.cache
def _reports() -> np.ndarray:
    """Shared by all watches and never freed, since a kernel may report after its watch has gone."""
    return torch.zeros(_REPORT_SLOTS, dtype=torch.int32, device="cpu", pin_memory=True).numpy()


class Watch:
    def __init__(self, edge_index: Tensor, copy: Tensor) -> None:
        """`copy` is contiguous and int32, and must outlive the watch's kernels."""
        self.stale = copy.new_zeros(1)
        self._serial = next(_serials)
        self._report = _reports()[self._serial % _REPORT_SLOTS :]
        self._module = cuda.module("watch_edges", copy.device)
        self._kernel = f"watch_int{8 * edge_index.element_size()}"
        self._blocks = cuda.blocks_for(copy.shape[1], _THREADS * _EDGES_A_THREAD)
        pointers = (copy.data_ptr(), self.stale.data_ptr(), self._report.ctypes.data)
        self._arguments = _Watch(*pointers, *edge_index.stride(), copy.shape[1], self._serial)

    def compare(self, edge_index: Tensor) -> None:
        """Once a comparison has found a difference, `stale` stays set."""
        self._module.launch(self._kernel, self._blocks, _THREADS, self._arguments, edge_index)

    def has_fired(self) -> bool:
        """As far as the GPU has got."""
        return self._report.item(0) == self._serial
