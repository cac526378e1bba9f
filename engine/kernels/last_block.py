"""Launching kernels whose last block finishes a sum; see csrc/last_block.cuh and csrc/warp_rows.cuh."""

import functools

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.streams import POOL

TICKETS = 4096
ROW_THREADS = 512
_WARP = 32
_STREAMS = POOL + 1  # with the default one


def tickets(device: torch.device) -> Tensor:
    """Zeros, which a kernel leaves as it found them. So kernels share them, unless they may run at once."""
    return _tickets(device, cuda.current_stream(device))


@functools.cache
def _tickets(device: torch.device, _stream: int) -> Tensor:
    spare = _spare_tickets(device)
    return spare.pop() if spare else torch.zeros(TICKETS, dtype=torch.int32, device=device)


@functools.cache
def _spare_tickets(device: torch.device) -> list[Tensor]:
    """Made ahead, since a stream may first need its own during a capture, whose memory other graphs reuse."""
    return list(torch.zeros(_STREAMS, TICKETS, dtype=torch.int32, device=device))


def whole_warps(width: int) -> int:
    return _WARP * cuda.blocks_for(width, _WARP)


class RowKernels:
    """A file of kernels that give each warp a row of one width."""

    def __init__(
        self, source: str, device: torch.device, width: int, threads: int = ROW_THREADS, **constants: int
    ) -> None:
        self._module = cuda.module(source, device, DIM=width, ROW_THREADS=threads, **constants)
        self._device, self._threads = device, threads

    def launch(self, name: str, rows: int, *arguments: cuda.Argument) -> None:
        self._module.launch(name, self._blocks(rows), self._threads, *arguments)

    def summed(self, name: str, rows: int, columns: int, *arguments: cuda.Argument) -> Tensor:
        """Launch one that ends with `sum_grid`, and return its sums."""
        # Every further block lengthens the last one's sum.
        blocks = max(1, min(self._blocks(rows), cuda.multiprocessors(self._device)))
        sums, partials = (
            torch.empty(shape, dtype=torch.float32, device=self._device)
            for shape in ((columns,), (blocks, columns))
        )
        self._module.launch(name, blocks, self._threads, sums, partials, tickets(self._device), *arguments)
        return sums

    def _blocks(self, rows: int) -> int:
        return cuda.blocks_for(rows, self._threads // _WARP)
