"""Moving rows by planned indices. Tables are contiguous, and a negative index is skipped.

The CPU kernels are single-threaded: they run on side lanes, beside compute's threads.
"""

import numpy as np
import torch
from torch import Tensor

from engine.kernels import cpu, cuda
from engine.kernels.cpu_launch import launch
from engine.plan.jit import entry

_THREADS, _LANES_A_ROW = 128, 16
# This grid fills the PCIe link. A larger one is no faster, and takes multiprocessors from compute.
_HOST_BLOCKS, _HOST_THREADS = 4, 1024
_PIECE_WORDS = 256


def gather_rows(out: Tensor, table: Tensor, index: Tensor, *, fused: bool, on_host: bool = False) -> None:
    """The first columns of out[r] ← table[index[r]]. `on_host` says that the table is pinned memory."""
    rows, width = len(index), table.shape[1]
    if not fused:
        # A mask would make the shape depend on the data, which a CUDA graph cannot hold.
        torch.where(index[:, None] >= 0, table[index], out[:rows, :width], out=out[:rows, :width])
    elif out.is_cuda:
        _launch("gather_rows", rows, on_host, out, table, index, rows, width, out.shape[1])
    else:
        launch(_gather_rows, out, table, index)


def scatter_rows(table: Tensor, values: Tensor, index: Tensor, *, fused: bool, on_host: bool = False) -> None:
    """table[index[r]] ← values[r]. The table ends with a spare row, where the reference puts skipped ones."""
    if not fused:
        table[index] = values
    elif table.is_cuda:
        _launch("scatter_rows", len(index), on_host, table, values, index, len(index), table.shape[1])
    else:
        launch(_scatter_rows, table, values, index)


def copy_record(out: Tensor, table: Tensor, where: Tensor, *, fused: bool, on_host: bool) -> None:
    """The first where[1] elements of `out` ← those of table[where[0]]: one long row of 32-bit words."""
    if not out.is_cuda:
        row, words = where.tolist()
        out[:words] = table[row, :words]
    elif fused:
        pieces = cuda.blocks_for(len(out), _PIECE_WORDS)
        _launch("copy_record", pieces, on_host, out, table, where, table.shape[1], _PIECE_WORDS)
    else:  # a CUDA graph cannot hold a length that varies
        out.copy_(table.index_select(0, where[:1])[0, : len(out)])


def describe_events(
    out: Tensor, features: Tensor, index: Tensor, gap: Tensor, frequencies: Tensor, *, fused: bool
) -> None:
    """The last columns of out[r] ← [features[index[r]] ‖ cos(frequencies × gap[r])], or 0 with no index."""
    rows, width, code_width = len(index), features.shape[1], len(frequencies)
    if not fused:
        described = torch.cat([features[index], torch.cos(gap[:, None] * frequencies)], dim=1)
        out[:rows, -(width + code_width) :] = described.masked_fill_(index[:, None] < 0, 0)
    elif out.is_cuda:
        sizes = (rows, width, code_width, out.shape[1])
        _launch("describe_events", rows, False, out, features, index, gap, frequencies, *sizes)
    else:
        launch(_describe_events, out, features, index, gap, frequencies)


def _launch(name: str, rows: int, on_host: bool, out: Tensor, *arguments: Tensor | int) -> None:
    threads = _HOST_THREADS if on_host else _THREADS
    blocks = cuda.blocks_for(rows, threads // _LANES_A_ROW)
    blocks = min(blocks, _HOST_BLOCKS) if on_host else blocks
    cuda.module("rows", out.device).launch(name, blocks, threads, out, *arguments)


@entry(_nrt=False)
def _gather_rows(out: np.ndarray, table: np.ndarray, index: np.ndarray) -> None:
    for row in range(len(index)):
        if index[row] >= 0:
            cpu.copy(out[row], table[index[row]])


@entry(_nrt=False)
def _scatter_rows(table: np.ndarray, values: np.ndarray, index: np.ndarray) -> None:
    for row in range(len(index)):
        if index[row] >= 0:
            cpu.copy(table[index[row]], values[row])


@entry(_nrt=False)
def _describe_events(
    out: np.ndarray, features: np.ndarray, index: np.ndarray, gap: np.ndarray, frequencies: np.ndarray
) -> None:
    code = out.shape[1] - len(frequencies)
    for row in range(len(index)):
        if index[row] >= 0:
            cpu.copy(out[row, code - features.shape[1] :], features[index[row]])
            cpu.time_code(out[row, code:], frequencies, gap[row])
        else:
            out[row, code - features.shape[1] :] = 0
