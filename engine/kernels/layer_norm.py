"""LayerNorm, of x or of ReLU(x), in one kernel each way. On a CPU, PyTorch's own kernels are as good."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels.derivatives import first_order_only
from engine.kernels.last_block import RowKernels, whole_warps


def layer_norm(inputs: Tensor, norm: nn.LayerNorm, *, fused: bool) -> Tensor:
    """Over the last axis, by the module's weights. It does not call the module."""
    if fused and _suits(inputs, norm):
        return _Fused.apply(inputs, norm.weight, norm.bias, norm.eps, False)
    return F.layer_norm(inputs, norm.normalized_shape, norm.weight, norm.bias, norm.eps)


def relu_norm(inputs: Tensor, norm: nn.LayerNorm, *, fused: bool) -> Tensor:
    if fused and _suits(inputs, norm):
        return _Fused.apply(inputs, norm.weight, norm.bias, norm.eps, True)
    return norm(inputs.relu())


def _suits(inputs: Tensor, norm: nn.LayerNorm) -> bool:
    return inputs.is_cuda and inputs.dtype == torch.float32 and norm.bias is not None


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, epsilon: float, relu: bool) -> Tensor:
        inputs = inputs.contiguous()
        out, ctx.rows = torch.empty_like(inputs), inputs.shape[:-1].numel()
        ctx.save_for_backward(inputs, weight)
        ctx.kernels = RowKernels("layer_norm", inputs.device, len(weight), RELU=int(relu))
        ctx.epsilon = epsilon
        ctx.kernels.launch("layer_norm_forward", ctx.rows, out, inputs, weight, bias, ctx.rows, epsilon)
        return out

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        d_inputs, dim = torch.empty_like(inputs), len(weight)
        arguments = (d_inputs, d_out.contiguous(), inputs, weight, ctx.rows, ctx.epsilon)
        sums = ctx.kernels.summed("layer_norm_backward", ctx.rows, 2 * whole_warps(dim), *arguments)
        return d_inputs, *sums.view(2, -1)[:, :dim], None, None
