"""A Mixer block's perceptron across tokens, in one CUDA kernel each way. Its reference is in nn/mixer.py."""

import ctypes
from typing import Any

import torch
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.dropout import Window, WindowArgument
from engine.kernels.last_block import RowKernels

MOST_TOKENS = 32
THREADS = 256  # fewer than usual, since backward needs over 128 registers a thread
_WARP = 32


class _Mixing(ctypes.Structure):
    _fields_ = (
        ("inputs", ctypes.c_void_p),
        ("weights", ctypes.c_void_p * 6),
        *((name, WindowArgument) for name in ("of_hidden", "of_output")),
        *((name, ctypes.c_int) for name in ("columns", "channels", "columns_a_root")),
        ("epsilon", ctypes.c_float),
    )


def mix_tokens(tokens: Tensor, windows: tuple[Window, Window], epsilon: float, *weights: Tensor) -> Tensor:
    """[roots, …, tokens, channels]. The weights and biases are the norm's, and then the two layers'."""
    return _Fused.apply(tokens.contiguous(), windows, epsilon, *weights)


def _describe(ctx: Any, tokens: Tensor, *weights: Tensor) -> tuple[RowKernels, int, _Mixing]:
    *_, length, channels = tokens.shape
    kernels = RowKernels("token_mixing", tokens.device, length, THREADS, HIDDEN=len(weights[2]))
    columns = tokens.numel() // length
    pointers = (tokens.data_ptr(), tuple(weight.data_ptr() for weight in weights))
    windows = (window.argument() for window in ctx.windows)
    mixing = _Mixing(*pointers, *windows, columns, channels, columns // len(tokens), ctx.epsilon)
    return kernels, cuda.blocks_for(columns, _WARP), mixing


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, tokens: Tensor, windows: tuple[Window, Window], epsilon: float, *weights: Tensor
    ) -> Tensor:
        ctx.save_for_backward(tokens, *weights)
        ctx.windows, ctx.epsilon = windows, epsilon
        kernels, rows, mixing = _describe(ctx, tokens, *weights)
        kernels.launch("token_mixing_forward", rows, out := torch.empty_like(tokens), mixing)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        tokens, *weights = ctx.saved_tensors
        kernels, rows, mixing = _describe(ctx, tokens, *weights)
        d_tokens, sizes = torch.empty_like(tokens), [weight.numel() for weight in weights]
        sums = kernels.summed("token_mixing_backward", rows, sum(sizes), d_tokens, d_out.contiguous(), mixing)
        return d_tokens, None, None, *map(Tensor.view_as, sums.split(sizes), weights)
