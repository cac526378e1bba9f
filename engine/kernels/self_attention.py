"""Attention among the tokens of short sequences, with dropout on its weights."""

from typing import Any

import torch
from torch import Tensor

from engine.config import PRECISIONS
from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.dropout import Window
from engine.kernels.precision import current_precision

_MOST_TOKENS, _THREADS = 64, 128


def self_attention(projected: Tensor, window: Window, *, fused: bool) -> Tensor:
    """Of queries, keys and values, [sequences, tokens, 3, heads, width]. The result joins the heads."""
    if fused and projected.is_cuda and projected.shape[1] <= _MOST_TOKENS:
        return _Fused.apply(projected.contiguous(), window)
    queries, keys, values = projected.permute(2, 0, 3, 1, 4)
    weights = window.drop((queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(dim=3))
    return (weights @ values).transpose(1, 2).flatten(2)


def _launch(kernel: str, projected: Tensor, window: Window, *operands: Tensor) -> None:
    sequences, tokens, _, heads, width = projected.shape
    module = cuda.module("self_attention", projected.device, PRECISION=PRECISIONS.index(current_precision()))
    shape = (tokens, heads, width, width**-0.5)
    module.launch(kernel, sequences * heads, _THREADS, *operands, projected, window.argument(), *shape)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, window: Window) -> Tensor:
        sequences, tokens, _, heads, width = projected.shape
        out = projected.new_empty(sequences, tokens, heads * width)
        weights = projected.new_empty(sequences, heads, tokens, tokens)
        _launch("self_attention_forward", projected, window, out, weights)
        ctx.save_for_backward(projected, weights)
        ctx.window = window
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None]:
        projected, weights = ctx.saved_tensors
        d_projected = torch.empty_like(projected)
        _launch("self_attention_backward", projected, ctx.window, d_projected, d_out.contiguous(), weights)
        return d_projected, None
