"""A link's logit from its projected ends, and the logits' loss. On a CPU, PyTorch's kernels are as good."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.kernels import cuda
from engine.kernels.derivatives import first_order_only
from engine.kernels.last_block import RowKernels, whole_warps
from engine.kernels.weight_gradients import unit_gradient

_ABSENT = -1e4


def link_logits(sources: Tensor, candidates: Tensor, score: nn.Linear, *, fused: bool) -> Tensor:
    """score(ReLU(source + candidate)), [candidates, events]. The kernels take up to two an event."""
    if fused and len(candidates) <= 2 * len(sources) and _suits(candidates, score):
        return _Logits.apply(sources, candidates, score.weight, score.bias)
    return score((sources + candidates.unflatten(0, (-1, len(sources)))).relu()).squeeze(2)


def relu_logits(hidden: Tensor, score: nn.Linear, *, fused: bool) -> Tensor:
    """score(ReLU(row)), [1, rows]."""
    if fused and _suits(hidden, score):
        return _Logits.apply(hidden.new_empty(0), hidden, score.weight, score.bias)
    return score(hidden.relu()).T


def _suits(rows: Tensor, score: nn.Linear) -> bool:
    return rows.is_cuda and rows.dtype == torch.float32 and score.bias is not None


def link_loss(logits: Tensor, weights: Tensor, *, fused: bool) -> Tensor:
    """Binary cross-entropy with a weight for each event. The true links are row 0."""
    if fused and logits.is_cuda and len(logits) == 2:
        rows = cuda.blocks_for(logits.numel(), whole_warps(1))
        return _Loss.apply(logits, "link_loss", rows, weights.contiguous(), len(weights))
    return (F.softplus(torch.cat([-logits[:1], logits[1:]])) * weights).sum()


def ranking_loss(logits: Tensor, present: Tensor, offsets: Tensor, weights: Tensor, *, fused: bool) -> Tensor:
    """The cross-entropy of row 0 among itself and the last rows, of which each has an offset: up to 31."""
    count = len(offsets)
    if fused and logits.is_cuda:
        operands = (present.contiguous(), offsets, weights.contiguous(), len(weights), len(logits), count)
        return _Loss.apply(logits, "ranking_loss", len(weights), *operands)
    negatives = (logits[-count:] + offsets).where(present[-count:] > 0, _ABSENT)
    return -(torch.cat([logits[:1], negatives]).log_softmax(dim=0)[0] * weights).sum()


class _Logits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sources: Tensor, candidates: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        operands, events = (
            (sources.contiguous(), candidates.contiguous(), weight),
            len(sources) or len(candidates),
        )
        logits = sources.new_empty(len(candidates) // events, events)
        ctx.save_for_backward(*operands)
        ctx.kernels = RowKernels("link_scores", sources.device, weight.shape[1], SIDES=len(logits))
        ctx.kernels.launch("link_logits_forward", events, logits, *operands, bias, events)
        return logits

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor, ...]:
        operands = sources, candidates, _ = ctx.saved_tensors
        gradients = (torch.empty_like(sources), torch.empty_like(candidates))
        events, dim = d_logits.shape[1], candidates.shape[1]
        arguments = (*gradients, d_logits.contiguous(), *operands, events)
        sums = ctx.kernels.summed("link_logits_backward", events, whole_warps(dim) + 1, *arguments)
        return *gradients, sums[None, :dim], sums[-1:]


class _Loss(torch.autograd.Function):
    """By a kernel that also leaves the loss's slope along each logit."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, kernel: str, rows: int, *operands: Tensor | int) -> Tensor:
        ctx.save_for_backward(slopes := logits.new_empty(logits.shape))
        kernels = RowKernels("link_scores", logits.device, 1, SIDES=2)
        return kernels.summed(kernel, rows, 1, slopes, logits.contiguous(), *operands).squeeze(0)

    @staticmethod
    @first_order_only
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        slopes, is_unit = ctx.saved_tensors[0], d_loss is unit_gradient(d_loss.device)
        return slopes if is_unit else slopes * d_loss, *[None] * (len(ctx.needs_input_grad) - 1)
