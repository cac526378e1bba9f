"""A step of Adam, with torch's default settings."""

import ctypes
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from engine.kernels import cuda
from engine.kernels.last_block import tickets

MOST_WEIGHTS = 32
_THREADS = 512
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


class _Weight(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("value", "mean", "square", "steps", "gradient")),
        ("size", ctypes.c_longlong),
        ("first_block", ctypes.c_int),
    )


class _Weights(ctypes.Structure):
    _fields_ = (("of", _Weight * MOST_WEIGHTS), ("count", ctypes.c_int))


def adam_step(
    weights: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    gradients: list[Tensor],
    learning_rate: float,
    *,
    fused: bool,
) -> None:
    """Gradients are contiguous. Torch's GPU kernel gives a block 65,536 elements: too few blocks."""
    if fused and all(w.is_cuda and w.dtype == torch.float32 and w.is_contiguous() for w in weights):
        each = list(zip(weights, means, squares, steps, gradients, strict=True))
        for first in range(0, len(each), MOST_WEIGHTS):
            _launch(each[first : first + MOST_WEIGHTS], learning_rate)
        return
    # The functional form, since `torch.optim.Adam` would import torch's compiler, for seconds.
    adam(
        weights,
        gradients,
        means,
        squares,
        [],
        steps,
        fused=True,
        amsgrad=False,
        beta1=_BETA1,
        beta2=_BETA2,
        lr=learning_rate,
        weight_decay=0.0,
        eps=_EPSILON,
        maximize=False,
    )


def _launch(each: Sequence[tuple[Tensor, ...]], learning_rate: float) -> None:
    described, blocks, device = _Weights(count=len(each)), 0, each[0][0].device
    for at, tensors in enumerate(each):
        described.of[at] = _Weight(*(tensor.data_ptr() for tensor in tensors), tensors[0].numel(), blocks)
        blocks += cuda.blocks_for(tensors[0].numel(), _THREADS)
    settings = (float(learning_rate), 1 - _BETA1, 1 - _BETA2, _EPSILON)
    module = cuda.module("adam", device, MOST_WEIGHTS=MOST_WEIGHTS)
    module.launch("adam", blocks, _THREADS, described, tickets(device), *settings)
