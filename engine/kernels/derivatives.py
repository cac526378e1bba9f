"""What a kernel's hand-written backward pass cannot do: second derivatives, and torch's transforms."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from engine.errors import InputError


def is_transformed() -> bool:
    """Under `torch.func` or forward-mode differentiation, which need torch's own operators."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def needs_reference(d_out: Tensor) -> bool:
    """Whether this backward pass is to be differentiated in its turn, or is given a batch of gradients."""
    return torch.is_grad_enabled() or is_transformed() or torch._C._functorch.is_legacy_batchedtensor(d_out)


def differentiate_reference(
    reference: Callable[..., Any], inputs: Sequence[Tensor | None], d_outs: Tensor | Sequence[Tensor]
) -> tuple[Tensor | None, ...]:
    """A backward pass that runs `reference(*inputs)` again, and leaves its gradients to autograd."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # One input may be another, or be made from it. A view gets only the gradient of its own use.
        views = [None if x is None else x.view_as(x) for x in inputs]
        outs = reference(*views)
    wanted = {place: x for place, x in enumerate(views) if x is not None and x.requires_grad}
    gradients = torch.autograd.grad(outs, list(wanted.values()), d_outs, create_graph=create_graph)
    return tuple(map(dict(zip(wanted, gradients, strict=True)).get, range(len(views))))


def first_order_only(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Refuse `create_graph`. torch's `once_differentiable` lets `autograd.grad` drop the missing terms."""

    @functools.wraps(backward)
    def checked(ctx: Any, *d_outs: Tensor) -> Any:
        if torch.is_grad_enabled():
            raise InputError(
                "The fused kernels of temporal models have no second derivatives, which create_graph=True "
                "asks for. Pass --kernels reference, or kernels='reference' in Python."
            )
        return backward(ctx, *d_outs)

    return checked
