"""Linear layers on `products`, so that neighbouring ones, and all their gradients, share a launch."""

from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels.derivatives import first_order_only
from engine.kernels.products import Product, multiply
from engine.kernels.weight_gradients import multiply_gradients

Layer = tuple[Tensor, Tensor, Tensor | None]
"""Rows, weight and bias, as `F.linear` takes them."""


def linears(*layers: Layer, fused: bool) -> tuple[Tensor, ...]:
    """`F.linear` of each."""
    if fused and all(rows.is_cuda and _suits(rows, weight) for rows, weight, _ in layers):
        return _Linears.apply(*(part for layer in layers for part in layer))
    return tuple(F.linear(*layer) for layer in layers)


def product_by_head(rows: Tensor, weights: Tensor, *, fused: bool) -> Tensor:
    """`bmm` of [heads, roots, a] and [heads, a, b]."""
    return _ByHead.apply(rows, weights, fused and _suits(rows[0], weights[0].T))


def _suits(rows: Tensor, weight: Tensor) -> bool:
    """Whatever does not is left to torch, which takes it or says what is wrong."""
    alike = rows.dtype == weight.dtype == torch.float32 and rows.device == weight.device
    return alike and rows.dim() == 2 and rows.shape[1] == weight.shape[1]


class _Linears(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *parts: Any) -> tuple[Tensor, ...]:
        ctx.save_for_backward(*parts)
        products = [
            Product(rows.new_empty(len(rows), len(weight)), rows, weight.T, bias)
            for rows, weight, bias in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        ]
        multiply(products)
        return tuple(product.out for product in products)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, *d_outs: Tensor) -> tuple[Tensor | None, ...]:
        parts, d_inputs, weights, of_weights, of_rows = ctx.saved_tensors, [], [], [], []
        for at, d_out in enumerate(d_outs):
            rows, weight, bias = parts[3 * at : 3 * at + 3]
            d_rows = rows.new_empty(rows.shape) if ctx.needs_input_grad[3 * at] else None
            d_bias = None if bias is None else bias.new_empty(bias.shape)
            of_weights.append(Product(torch.empty_like(weight), d_out.T, rows, row_sums=d_bias))
            of_rows += [] if d_rows is None else [Product(d_rows, d_out, weight)]
            d_inputs.append(d_rows)
            weights += [(weight, of_weights[-1].out), (bias, d_bias)]
        d_weights = multiply_gradients(of_weights, of_rows, weights)
        return tuple(chain(*zip(d_inputs, d_weights[::2], d_weights[1::2], strict=True)))


class _ByHead(torch.autograd.Function):
    """Unfused, the weights' gradient still gets a product for each head.

    It is a small matrix summed over all roots, and cuBLAS shares such a sum among multiprocessors for a
    single product but not for a batch of them.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, fused: bool) -> Tensor:
        ctx.save_for_backward(rows, weights)
        ctx.fused = fused
        if not fused:
            return torch.bmm(rows, weights)
        out = rows.new_empty(*rows.shape[:2], weights.shape[2])
        multiply(list(map(Product, out, rows, weights)))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        rows, weights = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative will follow
            return torch.bmm(d_out, weights.mT), torch.bmm(rows.mT, d_out), None
        d_weights = torch.empty_like(weights)
        of_weights = list(map(Product, d_weights, rows.mT, d_out))
        if not ctx.fused:
            for product in of_weights:
                torch.mm(product.left, product.right, out=product.out)
            return torch.bmm(d_out, weights.mT), d_weights, None
        d_rows = torch.empty_like(rows)
        multiply([*of_weights, *map(Product, d_rows, d_out, weights.mT)])
        return d_rows, d_weights, None
