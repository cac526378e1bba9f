"""Attention over each root's latest events, with no tensor that has a row for each of them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels import temporal_attention_cpu as cpu_kernels
from engine.kernels.cpu_launch import launch_parallel
from engine.kernels.derivatives import first_order_only
from engine.kernels.rows import describe_events
from engine.kernels.take_rows import TILE, Slots, index_rows, sum_by_row

_THREADS = 128
_MOST_HELD = 64  # the registers that a thread may give to x


class Neighbourhood(NamedTuple):
    """Neighbour j of a root is x_j = [nodes[row] ‖ features[feature] ‖ cos(frequencies × age)]."""

    features: Tensor
    frequencies: Tensor
    slots: Slots  # `row` is [roots, neighbours], and negative where there is none
    feature: Tensor
    age: Tensor
    dropout_mask: Tensor  # [roots, heads]; bit j says that dropout spares neighbour j
    dropout: float

    def present(self) -> Tensor:
        """[roots, neighbours]. Where there is none, the next two give 0, and `ages` gives −1."""
        return self.slots.row >= 0

    def states(self, nodes: Tensor) -> Tensor:
        """Each neighbour's row of a table."""
        taken = index_rows(nodes.flatten(1), self.slots.row.clamp(min=0))
        return taken.where(self.present()[..., None], 0).unflatten(2, nodes.shape[1:])

    def edge_features(self) -> Tensor:
        return self.features[self.feature].where(self.present()[..., None], 0)

    def ages(self) -> Tensor:
        return self.age.where(self.present(), -1)

    def describe(self, ages: Tensor, *, fused: bool) -> Tensor:
        """[features ‖ cos(frequencies × age)] of each, or 0. It gives the frequencies no gradient."""
        out = ages.new_empty(ages.numel(), self.features.shape[1] + len(self.frequencies))
        events = self.feature.where(self.present(), -1).flatten()
        describe_events(out, self.features, events, ages.flatten(), self.frequencies, fused=fused)
        return out.unflatten(0, ages.shape)


def temporal_attention(
    queries: Tensor,
    nodes: Tensor,
    around: Neighbourhood,
    scale: float,
    askers: Slots | None = None,
    *,
    fused: bool,
) -> Tensor:
    """Σ_j dropout(softmax(scale × query · x_j)) x_j, or 0 with no neighbours.

    `queries` and the result are [heads, roots, width of x]. Gradients reach `queries` and `nodes`.
    The CPU's kernels also let roots share queries: `askers` says which each root has.
    """
    assert askers is None or (fused and not queries.is_cuda)
    if fused:
        return (
            _OnGpu.apply(queries, nodes, around, scale)
            if queries.is_cuda
            else _OnCpu.apply(queries, nodes, around, scale, askers)
        )
    present = around.present()
    parts = [
        index_rows(nodes, around.slots.row.clamp(min=0)),
        around.features[around.feature],
        torch.cos(around.age[..., None] * around.frequencies).to(nodes.dtype),
    ]
    x = torch.cat(parts, dim=2)
    scores = scale * torch.einsum("hrw,rjw->hrj", queries, x)
    weights = scores.masked_fill(~present, torch.finfo(scores.dtype).min).softmax(dim=2)
    spared = around.dropout_mask.T[..., None] >> torch.arange(x.shape[1], device=x.device) & 1
    return torch.einsum("hrj,rjw->hrw", weights * (spared * present) / (1 - around.dropout), x)


def constants(dim: int, features: int, code: int, heads: int, neighbours: int) -> dict[str, int]:
    """The macros with which csrc/temporal_attention.cu is built for one shape."""
    shape = {"DIM": dim, "FEATURES": features, "CODE": code, "HEADS": heads, "NEIGHBOURS": neighbours}
    return {**shape, "THREADS": _THREADS, "MOST_HELD": _MOST_HELD, "TILE": TILE}


def _module(nodes: Tensor, around: Neighbourhood) -> cuda.Module:
    widths = (nodes.shape[1], around.features.shape[1], len(around.frequencies))
    macros = constants(*widths, around.dropout_mask.shape[1], around.age.shape[1])
    return cuda.module("temporal_attention", nodes.device, **macros)


def _operands(nodes: Tensor, around: Neighbourhood, scale: float) -> tuple[Any, ...]:
    """The arguments that end every root's kernel, on either device."""
    tables = (nodes, around.features, around.frequencies)
    indices = (around.slots.row, around.feature, around.age, around.dropout_mask)
    return *tables, *indices, float(scale), 1 / (1 - around.dropout)


class _OnGpu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float) -> Tensor:
        out, arguments = _forward_arguments(ctx, queries, nodes, around, scale)
        _module(nodes, around).launch("temporal_attention_forward", len(around.age), _THREADS, *arguments)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        d_queries, d_nodes, arguments, terms = _backward_arguments(ctx, d_out)
        module, roots = _module(ctx.saved_tensors[1], ctx.around), len(ctx.around.age)
        module.launch("temporal_attention_backward", roots, _THREADS, *arguments)
        if d_nodes is not None:
            sum_by_row(module, "temporal_attention_backward_nodes", ctx.around.slots, d_nodes, *terms, roots)
        return d_queries, d_nodes, None, None


class _OnCpu(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float, askers: Slots | None
    ) -> Tensor:
        each = torch.arange(len(around.age) + 1, dtype=torch.int32)
        ctx.askers = askers = askers or Slots(each[:-1], each[:-1], each)
        out, arguments = _forward_arguments(ctx, queries, nodes, around, scale)
        launch_parallel(cpu_kernels.forward, *arguments, askers.row, askers.order)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        d_queries, d_nodes, arguments, terms = _backward_arguments(ctx, d_out)
        askers, slots = ctx.askers, ctx.around.slots
        launch_parallel(cpu_kernels.backward, *arguments, askers.order, askers.offsets)
        if d_nodes is not None:
            by_row = (slots.order, slots.offsets)
            launch_parallel(cpu_kernels.backward_nodes, d_nodes, *by_row, *terms, askers.row)
        return d_queries, d_nodes, None, None, None


def _forward_arguments(
    ctx: Any, queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float
) -> tuple[Tensor, tuple[Any, ...]]:
    queries, nodes = queries.contiguous(), nodes.contiguous()
    (heads, _, width), (roots, neighbours) = queries.shape, around.age.shape
    out, weights = queries.new_empty(heads, roots, width), queries.new_empty(roots, heads, neighbours)
    ctx.save_for_backward(queries, nodes, weights)
    ctx.around, ctx.scale = around, scale
    return out, (out, weights, queries, *_operands(nodes, around, scale))


def _backward_arguments(
    ctx: Any, d_out: Tensor
) -> tuple[Tensor, Tensor | None, tuple[Any, ...], tuple[Tensor, ...]]:
    """The two gradients to fill, the arguments of the roots' kernel, and the terms of the nodes'."""
    queries, nodes, weights = ctx.saved_tensors
    d_out, d_queries, factors = (
        d_out.contiguous(),
        torch.empty_like(queries),
        weights.new_empty(*weights.shape, 2),
    )
    # Mails need no gradient, and the plan has no transposed index for them.
    d_nodes = torch.empty_like(nodes) if ctx.needs_input_grad[1] else None
    arguments = (d_queries, factors, d_out, weights, *_operands(nodes, ctx.around, ctx.scale))
    return d_queries, d_nodes, arguments, (factors, d_out, queries)
