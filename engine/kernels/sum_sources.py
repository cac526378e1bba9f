"""A snapshot's adjacency times a dense matrix, summed in a fixed order."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels import cpu
from engine.kernels.cpu_launch import launch_parallel
from engine.kernels.cpu_threads import parallel
from engine.kernels.derivatives import first_order_only
from engine.kernels.snapshot_rows import Rows, module
from engine.kernels.take_rows import Slots, index_rows, sum_by_row
from engine.plan.history import end_before


def sum_sources(values: Tensor, rows: Rows, by_source: Rows, *, fused: bool) -> Tensor:
    """For each row, the weighted sum of its sources' values. Only the gradient reads `by_source`."""
    if fused:
        return _Fused.apply(values, rows, by_source)
    messages = by_entry(values, rows.other)
    return sum_entries(messages * rows.weight[:, None] if len(rows.weight) else messages, rows)


def by_entry(table: Tensor, ends: Tensor) -> Tensor:
    """The reference's gather, in which an entry that names no node gets zeros."""
    return index_rows(F.pad(table, (0, 0, 0, 1)), ends)


def sum_entries(messages: Tensor, rows: Rows) -> Tensor:
    """The reference's sum. On each device, the other call might add with atomics."""
    out = messages.new_zeros(rows.nodes + 1, messages.shape[1])
    if messages.is_cuda:
        return out.index_put_((rows.row,), messages, accumulate=True)[:-1]
    return out.index_add_(0, rows.row, messages)[:-1]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rows: Rows, by_source: Rows) -> Tensor:
        ctx.by_source = by_source
        return _sum(values.contiguous(), rows)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, None]:
        return _sum(d_out.contiguous(), ctx.by_source), None, None


def _sum(values: Tensor, rows: Rows) -> Tensor:
    out = torch.empty_like(values)
    if values.is_cuda:
        terms = (values, rows.other, rows.weight, int(len(rows.weight) > 0))
        sum_by_row(module(out.device), "sum_sources", Slots(rows.row, rows.places, rows.offsets), out, *terms)
    else:
        launch_parallel(_sum_rows, out, values, rows.offsets, rows.other, rows.weight)
    return out


@parallel
def _sum_rows(
    share: int,
    shares: int,
    out: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    other: np.ndarray,
    weight: np.ndarray,
) -> None:
    """A thread takes the rows that start in its share of the entries. No row is empty."""
    first = end_before(offsets, 0, len(offsets), offsets[-1] * share // shares)
    for row in range(first, end_before(offsets, 0, len(offsets), offsets[-1] * (share + 1) // shares)):
        total = out[row]
        total[:] = 0
        for i in range(offsets[row], offsets[row + 1]):
            cpu.add_scaled(total, weight[i] if len(weight) else np.float32(1), values[np.uint32(other[i])])
