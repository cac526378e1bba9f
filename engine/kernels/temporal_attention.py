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
_MOST_HELD = 72  # the registers that a thread may give to x and the queries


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
        return _Fused.apply(queries.contiguous(), nodes.contiguous(), around, scale, askers)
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


class AttentionKernels:
    """On either device. `askers` is for the CPU's, and by default each root has a query of its own."""

    def __init__(
        self, nodes: Tensor, around: Neighbourhood, scale: float, askers: Slots | None = None
    ) -> None:
        self._nodes, self._around, self._roots = nodes, around, len(around.age)
        tables = (nodes, around.features, around.frequencies)
        indices = (around.slots.row, around.feature, around.age, around.dropout_mask)
        self._operands = (*tables, *indices, float(scale), 1 / (1 - around.dropout))
        if nodes.is_cuda:
            widths = (nodes.shape[1], around.features.shape[1], len(around.frequencies))
            macros = constants(*widths, around.dropout_mask.shape[1], around.age.shape[1])
            self._module = cuda.module("temporal_attention", nodes.device, **macros)
        else:
            each = torch.arange(self._roots + 1, dtype=torch.int32)
            self._askers = askers or Slots(each[:-1], each[:-1], each)

    def attend(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """The sums, and the softmax's weights."""
        heads, _, width = queries.shape
        out = queries.new_empty(heads, self._roots, width)
        weights = queries.new_empty(self._roots, heads, self._around.age.shape[1])
        arguments = (out, weights, queries, *self._operands)
        if out.is_cuda:
            self._module.launch("temporal_attention_forward", self._roots, _THREADS, *arguments)
        else:
            launch_parallel(cpu_kernels.forward, *arguments, self._askers.row, self._askers.order)
        return out, weights

    def differentiate_queries(self, queries: Tensor, d_out: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Their gradient, and the factors that the nodes' is made of."""
        d_queries, factors = torch.empty_like(queries), weights.new_empty(*weights.shape, 2)
        arguments = (d_queries, factors, d_out, weights, *self._operands)
        if d_out.is_cuda:
            self._module.launch("temporal_attention_backward", self._roots, _THREADS, *arguments)
        else:
            launch_parallel(cpu_kernels.backward, *arguments, self._askers.order, self._askers.offsets)
        return d_queries, factors

    def differentiate_nodes(self, queries: Tensor, d_out: Tensor, factors: Tensor) -> Tensor:
        d_nodes, slots, terms = torch.empty_like(self._nodes), self._around.slots, (factors, d_out, queries)
        if d_out.is_cuda:
            sum_by_row(self._module, "temporal_attention_backward_nodes", slots, d_nodes, *terms, self._roots)
        else:
            by_row = (slots.order, slots.offsets)
            launch_parallel(cpu_kernels.backward_nodes, d_nodes, *by_row, *terms, self._askers.row)
        return d_nodes


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, nodes: Tensor, around: Neighbourhood, scale: float, askers: Slots | None
    ) -> Tensor:
        out, weights = AttentionKernels(nodes, around, scale, askers).attend(queries)
        ctx.save_for_backward(queries, nodes, weights)
        ctx.others = (around, scale, askers)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (queries, nodes, weights), d_out = ctx.saved_tensors, d_out.contiguous()
        kernels = AttentionKernels(nodes, *ctx.others)
        d_queries, factors = kernels.differentiate_queries(queries, d_out, weights)
        # Mails need no gradient, and the plan has no transposed index for them.
        d_nodes = kernels.differentiate_nodes(queries, d_out, factors) if ctx.needs_input_grad[1] else None
        return d_queries, d_nodes, None, None, None
