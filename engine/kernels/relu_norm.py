"""LayerNorm(ReLU(x)) in one kernel each way. On a CPU, PyTorch's own kernels are as good."""

from typing import Any

import torch
from torch import Tensor, nn

from engine.kernels.derivatives import first_order_only
from engine.kernels.last_block import RowKernels, whole_warps


def relu_norm(inputs: Tensor, norm: nn.LayerNorm, *, fused: bool) -> Tensor:
    if fused and inputs.is_cuda and inputs.dtype == torch.float32 and norm.bias is not None:
        return _Fused.apply(inputs, norm.weight, norm.bias, norm.eps)
    return norm(inputs.relu())


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        inputs = inputs.contiguous()
        out, (rows, dim) = torch.empty_like(inputs), inputs.shape
        ctx.save_for_backward(inputs, weight)
        ctx.kernels, ctx.epsilon = RowKernels("relu_norm", inputs.device, dim), epsilon
        ctx.kernels.launch("relu_norm_forward", rows, out, inputs, weight, bias, rows, epsilon)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        d_inputs, (rows, dim) = torch.empty_like(inputs), inputs.shape
        arguments = (d_inputs, d_out.contiguous(), inputs, weight, rows, ctx.epsilon)
        sums = ctx.kernels.summed("relu_norm_backward", rows, 2 * whole_warps(dim), *arguments)
        return d_inputs, *sums.view(2, -1)[:, :dim], None
