"""Taking rows with a gradient, which is summed through the plan's transposed index in a fixed order."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels import cpu, cuda
from engine.kernels.cpu_launch import launch
from engine.kernels.derivatives import first_order_only
from engine.kernels.rows import gather_rows
from engine.plan.jit import entry

TILE = 16
"""The slots that one block sums; see csrc/sum_by_row.cuh."""
_THREADS = 128
_ORIGIN = "taken_from"


class Slots(NamedTuple):
    """Which row each slot holds, and the inverse: row r is in order[offsets[r]:offsets[r + 1]]."""

    row: Tensor
    order: Tensor
    offsets: Tensor


def take_rows(table: Tensor, slots: Slots, *, fused: bool) -> Tensor:
    """table[slots.row], where every slot holds a row."""
    taken = _Fused.apply(table, slots) if fused else index_rows(table, slots.row)
    vars(taken)[_ORIGIN] = (table, slots, (taken._version, table._version))
    return taken


def slots_taken(rows: Tensor, table: Tensor) -> Slots | None:
    """If `rows` is what `take_rows` made of this very table, and neither has changed since: its slots."""
    source, slots, versions = vars(rows).get(_ORIGIN, (None, None, None))
    return slots if source is table and versions == (rows._version, table._version) else None


def index_rows(table: Tensor, index: Tensor) -> Tensor:
    """table[index] in plain PyTorch, with a gradient that repeats bit for bit."""
    # On the other device, each of these may sum its gradient with atomics.
    return table[index] if table.is_cuda else F.embedding(index, table)


def sum_by_row(module: cuda.Module, kernel: str, slots: Slots, out: Tensor, *terms: Tensor | int) -> None:
    """Run a CUDA kernel that is built on `sum_tile`, and merge its partial sums into `out`."""
    rows, width = out.shape
    tiles = cuda.blocks_for(slots.row.numel(), TILE)
    partials = out.new_empty(rows + tiles, width)
    threads = min(_THREADS, 32 * cuda.blocks_for(width, 32))  # a thread a column
    module.launch(kernel, tiles, threads, partials, *slots, rows, width, *terms)
    _module(out.device).launch("merge_partial_sums", rows, threads, out, partials, slots.offsets, width)


def _module(device: torch.device) -> cuda.Module:
    return cuda.module("sum_by_row", device, TILE=TILE)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, slots: Slots) -> Tensor:
        ctx.slots = slots
        out = table.new_empty(len(slots.row), table.shape[1])
        gather_rows(out, table.contiguous(), slots.row, fused=True)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None]:
        slots = ctx.slots
        d_table = d_out.new_empty(len(slots.offsets) - 1, d_out.shape[1])
        if d_out.is_cuda:
            sum_by_row(_module(d_out.device), "take_rows_backward", slots, d_table, d_out.contiguous())
        else:
            launch(_backward, d_table.zero_(), d_out.contiguous(), slots.row)
        return d_table, None


@entry(_nrt=False)
def _backward(d_table: np.ndarray, d_out: np.ndarray, slot_row: np.ndarray) -> None:
    for slot in range(len(slot_row)):
        cpu.add_scaled(d_table[slot_row[slot]], np.float32(1), d_out[slot])
