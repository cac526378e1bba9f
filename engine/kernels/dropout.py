"""Dropout by windows on one long row of factors, alone and in one kernel with the step beside it."""

import ctypes
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only

PERIOD = 2**20
"""Windows start below it, and are no longer than it."""
CONSTANTS = {"PIECE": 1024, "THREADS": 256}


class Window(NamedTuple):
    """One use of dropout. Root r's factors start at masks[(keys[r] + shift) % PERIOD]."""

    masks: Tensor | None
    """None where nothing is dropped."""
    keys: Tensor
    shift: int

    def drop(self, values: Tensor) -> Tensor:
        if self.masks is None:
            return values
        starts = (self.keys[: len(values)] + self.shift) % PERIOD
        return values * self.masks.unfold(0, values.shape[1:].numel(), 1)[starts].view(values.shape)

    def argument(self) -> ctypes.Structure:
        masks = None if self.masks is None else self.masks.data_ptr()
        return WindowArgument(masks, self.keys.data_ptr(), self.shift, PERIOD)


class WindowArgument(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("masks", "keys")),
        *((name, ctypes.c_int) for name in ("shift", "period")),
    )


def gelu_dropout(values: Tensor, window: Window, *, fused: bool) -> Tensor:
    if fused and values.is_cuda:
        return _GeluDropout.apply(values, window)
    return window.drop(F.gelu(values))


def dropout_add(values: Tensor, residual: Tensor, window: Window, *, fused: bool) -> Tensor:
    if fused and values.is_cuda:
        return _DropoutAdd.apply(values, residual, window)
    return residual + window.drop(values)


def _compute(kernel: str, window: Window, *operands: Tensor) -> Tensor:
    first = operands[0]
    out, width = first.new_empty(first.shape), first.shape[1:].numel()
    blocks = len(first) * cuda.blocks_for(width, CONSTANTS["PIECE"])
    arguments: tuple[Any, ...] = (out, window.argument(), width, *(each.contiguous() for each in operands))
    cuda.module("dropout", out.device, **CONSTANTS).launch(kernel, blocks, CONSTANTS["THREADS"], *arguments)
    return out


class _GeluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, window: Window) -> Tensor:
        ctx.save_for_backward(values)
        ctx.window = window
        return _compute("gelu_dropout_forward", window, values)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None]:
        return _compute("gelu_dropout_backward", ctx.window, d_out, *ctx.saved_tensors), None


class _DropoutAdd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, residual: Tensor, window: Window) -> Tensor:
        ctx.window = window
        return _compute("dropout_add_forward", window, values, residual)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor, None]:
        return _compute("dropout_add_backward", ctx.window, d_out), d_out, None
