"""TGN's attention with its four linear maps, as one step of autograd on a GPU.

Its products then read and write each other's results in place, where torch would copy, join and add them.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.products import Product, multiply
from engine.kernels.streams import aside, rejoin
from engine.kernels.temporal_attention import AttentionKernels, Neighbourhood
from engine.kernels.weight_gradients import multiply_gradients


class Weights(NamedTuple):
    query: Tensor
    query_bias: Tensor
    key: Tensor
    value: Tensor
    output: Tensor
    """Of the heads' results, and then of the root."""
    output_bias: Tensor


def attend_and_mix(roots: Tensor, nodes: Tensor, around: Neighbourhood, weights: Weights) -> Tensor:
    mixed: Tensor = _Layer.apply(roots, nodes.contiguous(), around, *weights)
    return mixed


def _new_by_head(roots: Tensor, heads: int) -> Tensor:
    """[heads, roots, dim / heads], with rows that are aligned for wide loads."""
    width = roots.shape[1] // heads
    return roots.new_empty(heads, len(roots), 4 * cuda.blocks_for(width, 4))[..., :width]


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, roots: Tensor, nodes: Tensor, around: Neighbourhood, *given: Tensor) -> Tensor:
        weights, heads = Weights(*given), around.dropout_mask.shape[1]
        of_heads, of_root = weights.output.chunk(2, dim=1)
        queries, projected = (
            _new_by_head(roots, heads),
            roots.new_empty(heads, len(roots), weights.key.shape[1]),
        )
        own, attended, mixed = (roots.new_empty(roots.shape) for _ in range(3))
        asking = map(
            Product,
            queries,
            [roots] * heads,
            weights.query.T.chunk(heads, 1),
            weights.query_bias.chunk(heads),
        )
        multiply([*asking, Product(own, roots, of_root.T, weights.output_bias)])
        multiply(list(map(Product, projected, queries, weights.key.chunk(heads))))
        summed, shares = AttentionKernels(nodes, around, queries.shape[2] ** -0.5).attend(projected)
        multiply(list(map(Product, attended.chunk(heads, 1), summed, weights.value.T.chunk(heads, 1))))
        multiply([Product(mixed, attended, of_heads.T, own)])
        ctx.save_for_backward(roots, nodes, queries, projected, shares, summed, attended, *given)
        ctx.around = around
        return mixed

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_mixed: Tensor) -> tuple[Tensor | None, ...]:
        roots, nodes, queries, projected, shares, summed, attended, *given = ctx.saved_tensors
        weights, d, heads = Weights(*given), Weights(*map(torch.empty_like, given)), len(queries)
        (of_heads, of_root), (d_of_heads, d_of_root) = (
            weights.output.chunk(2, dim=1),
            d.output.chunk(2, dim=1),
        )
        d_attended, d_summed = _new_by_head(roots, heads), torch.empty_like(summed)
        d_own, d_queries, d_roots = (roots.new_empty(roots.shape) for _ in range(3))
        multiply(
            [
                *map(Product, d_attended, [d_mixed] * heads, of_heads.chunk(heads, 1)),
                Product(d_own, d_mixed, of_root),
            ]
        )
        multiply(list(map(Product, d_summed, d_attended, weights.value.chunk(heads))))
        kernels = AttentionKernels(nodes, ctx.around, queries.shape[2] ** -0.5)
        d_projected, factors = kernels.differentiate_queries(projected, d_summed, shares)
        with aside(roots.device):
            d_nodes = (
                kernels.differentiate_nodes(projected, d_summed, factors) if ctx.needs_input_grad[1] else None
            )
        multiply(list(map(Product, d_queries.chunk(heads, 1), d_projected, weights.key.T.chunk(heads, 1))))
        multiply([Product(d_roots, d_queries, weights.query, d_own)])
        rejoin(roots.device)
        of_weights = [
            *map(Product, d.key.chunk(heads), queries.mT, d_projected),
            *map(Product, d.value.chunk(heads), d_attended.mT, summed),
            Product(d.query, d_queries.T, roots, row_sums=d.query_bias),
            Product(d_of_heads, d_mixed.T, attended, row_sums=d.output_bias),
            Product(d_of_root, d_mixed.T, roots),
        ]
        return d_roots, d_nodes, None, *multiply_gradients(of_weights, [], list(zip(weights, d, strict=True)))
