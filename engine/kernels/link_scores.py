"""A link's logit from its projected ends, and the logits' loss. On a CPU, PyTorch's kernels are as good."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.last_block import RowKernels, whole_warps


def link_logits(sources: Tensor, candidates: Tensor, score: nn.Linear, *, fused: bool) -> Tensor:
    """score(ReLU(source + candidate)), [candidates, events]. The kernels take two candidates an event."""
    fused &= len(candidates) == 2 * len(sources)
    if fused and sources.is_cuda and sources.dtype == torch.float32 and score.bias is not None:
        return _Logits.apply(sources, candidates, score.weight, score.bias)
    return score((sources + candidates.unflatten(0, (-1, len(sources)))).relu()).squeeze(2)


def link_loss(logits: Tensor, weights: Tensor, *, fused: bool) -> Tensor:
    """Binary cross-entropy with a weight for each event. The true links are row 0."""
    if fused and logits.is_cuda and len(logits) == 2:
        return _Loss.apply(logits, weights)
    return (F.softplus(torch.cat([-logits[:1], logits[1:]])) * weights).sum()


class _Logits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sources: Tensor, candidates: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        operands, (events, dim) = (sources.contiguous(), candidates.contiguous(), weight), sources.shape
        logits = sources.new_empty(2, events)
        ctx.save_for_backward(*operands)
        ctx.kernels = RowKernels("link_scores", sources.device, dim)
        ctx.kernels.launch("link_logits_forward", events, logits, *operands, bias, events)
        return logits

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor, ...]:
        operands = sources, candidates, _ = ctx.saved_tensors
        gradients, (events, dim) = (torch.empty_like(sources), torch.empty_like(candidates)), sources.shape
        arguments = (*gradients, d_logits.contiguous(), *operands, events)
        sums = ctx.kernels.summed("link_logits_backward", events, whole_warps(dim) + 1, *arguments)
        return *gradients, sums[None, :dim], sums[-1:]


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, weights: Tensor) -> Tensor:
        slopes, rows = logits.new_empty(logits.shape), cuda.blocks_for(logits.numel(), whole_warps(1))
        ctx.save_for_backward(slopes)
        arguments = (slopes, logits.contiguous(), weights.contiguous(), logits.shape[1])
        return RowKernels("link_scores", logits.device, 1).summed("link_loss", rows, 1, *arguments).squeeze(0)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, None]:
        return ctx.saved_tensors[0] * d_loss, None
