"""Attention over each root's latest events, with no tensor that has a row for each of them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.kernels import cpu, cuda
from engine.kernels import temporal_attention_cpu as cpu_kernels
from engine.kernels.take_rows import TILE, Slots, index_rows, sum_by_row

_THREADS = 128


class Neighbourhood(NamedTuple):
    """Neighbour j of a root is x_j = [nodes[row] ‖ features[feature] ‖ cos(frequencies × age)]."""

    features: Tensor
    frequencies: Tensor
    slots: Slots  # `row` is [roots, neighbours], and negative where there is none
    feature: Tensor
    age: Tensor
    kept: Tensor  # [roots, heads]; bit j says that dropout spares neighbour j
    dropout: float


def temporal_attention(
    queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float, *, fused: bool
) -> Tensor:
    """Σ_j dropout(softmax(scale × query · x_j)) x_j, or 0 with no neighbours.

    `queries` and the result are [heads, roots, width of x]. Gradients reach `queries` and `nodes`.
    """
    if fused:
        return _Fused.apply(queries, nodes, around, scale)
    present = around.slots.row >= 0
    parts = [
        index_rows(nodes, around.slots.row.clamp(min=0)),
        around.features[around.feature],
        torch.cos(around.age[..., None] * around.frequencies).to(nodes.dtype),
    ]
    x = torch.cat(parts, dim=2)
    scores = scale * torch.einsum("hrw,rjw->hrj", queries, x)
    weights = scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(dim=2)
    spared = around.kept.T[..., None] >> torch.arange(x.shape[1], device=x.device) & 1
    return torch.einsum("hrj,rjw->hrw", weights * (spared * present) / (1 - around.dropout), x)


def constants(dim: int, features: int, code: int, heads: int, neighbours: int) -> dict[str, int]:
    """The macros with which csrc/temporal_attention.cu is built for one shape."""
    shape = {"DIM": dim, "FEATURES": features, "CODE": code, "HEADS": heads, "NEIGHBOURS": neighbours}
    return {**shape, "THREADS": _THREADS, "TILE": TILE}


def _module(nodes: Tensor, around: Neighbourhood) -> cuda.Module:
    widths = (nodes.shape[1], around.features.shape[1], len(around.frequencies))
    macros = constants(*widths, around.kept.shape[1], around.age.shape[1])
    return cuda.module("temporal_attention", nodes.device, **macros)


def _operands(nodes: Tensor, around: Neighbourhood, scale: float) -> tuple[Any, ...]:
    """The arguments that end every root's kernel, on either device."""
    tables = (nodes, around.features, around.frequencies)
    indices = (around.slots.row, around.feature, around.age, around.kept)
    return *tables, *indices, float(scale), 1 / (1 - around.dropout)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float) -> Tensor:
        queries, nodes = queries.contiguous(), nodes.contiguous()
        heads, roots, _ = queries.shape
        out = torch.empty_like(queries)
        weights = queries.new_empty(roots, heads, around.age.shape[1])
        arguments = (out, weights, queries, *_operands(nodes, around, scale))
        if queries.is_cuda:
            _module(nodes, around).launch("temporal_attention_forward", roots, _THREADS, *arguments)
        else:
            cpu.launch_parallel(cpu_kernels.forward, *arguments)
        ctx.save_for_backward(queries, nodes, weights)
        ctx.around, ctx.scale = around, scale
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        queries, nodes, weights = ctx.saved_tensors
        d_out, slots, roots = d_out.contiguous(), ctx.around.slots, len(weights)
        d_queries, factors = torch.empty_like(queries), weights.new_empty(*weights.shape, 2)
        arguments = (d_queries, factors, d_out, weights, *_operands(nodes, ctx.around, ctx.scale))
        if queries.is_cuda:
            _module(nodes, ctx.around).launch("temporal_attention_backward", roots, _THREADS, *arguments)
        else:
            cpu.launch_parallel(cpu_kernels.backward, *arguments)
        if not ctx.needs_input_grad[1]:  # they are mails, and the plan has no transposed index for those
            return d_queries, None, None, None

        d_nodes, terms = torch.empty_like(nodes), (factors, d_out, queries)
        if queries.is_cuda:
            sum_by_row(
                _module(nodes, ctx.around), "temporal_attention_backward_nodes", slots, d_nodes, *terms, roots
            )
        else:
            shares = torch.get_num_threads()
            cpu.launch_parallel(
                cpu_kernels.backward_nodes, d_nodes, slots.order, slots.offsets, *terms, shares
            )
        return d_queries, d_nodes, None, None
