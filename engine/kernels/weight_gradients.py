"""Takes the products that give weights their gradients out of backward's chain: only Adam needs them."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar

import torch
from torch import Tensor

from engine.kernels.products import Product, multiply
from engine.kernels.streams import aside, rejoin

_MOST_FLOATS = 2**23  # a larger product fills the GPU by itself, and its operands are too dear to keep
_WORTH_A_LAUNCH = 8


class _Postponed:
    def __init__(self, weights: Sequence[Tensor]) -> None:
        # A hook must be given its weight's gradient by autograd.
        self.gradients: dict[Tensor, list[Tensor]] = {w: [] for w in weights if not w._backward_hooks}
        self.waiting: list[Product] = []
        self.running: list[Product] = []
        self._backward_pass: int | None = None

    def begin(self, _gradient: Tensor) -> None:
        self._backward_pass = torch._C._current_graph_task_id()

    def takes(self, weight: Tensor) -> bool:
        """Not from a backward pass that a user's layer runs inside ours, as an implicit one does."""
        return weight in self.gradients and self._backward_pass == torch._C._current_graph_task_id()

    def launch(self) -> list[Product]:
        products, self.waiting = sorted(self.waiting, key=lambda product: -product.left.shape[1]), []
        multiply(products)
        return products


_postponed: ContextVar[_Postponed | None] = ContextVar("postponed", default=None)


@functools.cache
def unit_gradient(device: torch.device) -> Tensor:
    """A loss's own. Autograd would launch a fill for each, and the loss's backward a product with it."""
    with torch.inference_mode(False):
        return torch.ones((), dtype=torch.float32, device=device)


def gradients_of(loss: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
    """`autograd.grad`, with zeros for a weight that the loss does not use."""
    token = _postponed.set(later := _Postponed(weights))
    try:
        loss.register_hook(later.begin)
        # Given a gradient, autograd imports SymPy, which takes 0.3 s.
        one = unit_gradient(loss.device) if loss.is_cuda else None
        found = torch.autograd.grad(loss, weights, one, allow_unused=True)
        if later.waiting:
            later.launch()
    finally:
        _postponed.reset(token)
        if later.running:
            rejoin(loss.device)
    terms = (
        [*later.gradients.get(weight, ()), *[term] * (term is not None)]
        for weight, term in zip(weights, found, strict=True)
    )
    return [
        functools.reduce(torch.add, each) if each else torch.zeros_like(weight)
        for weight, each in zip(weights, terms, strict=True)
    ]


def multiply_gradients(
    of_weights: list[Product], of_rows: list[Product], weights: Sequence[tuple[Tensor | None, Tensor | None]]
) -> list[Tensor | None]:
    """For a layer's backward. Each weight comes with the gradient that `of_weights` fill.

    It gives what autograd is to be told of those: nothing, where `gradients_of` will see to them.
    """
    later, given = (
        _postponed.get(),
        [(weight, d) for weight, d in weights if weight is not None and d is not None],
    )
    is_small = all(product.left.numel() + product.right.numel() <= _MOST_FLOATS for product in of_weights)
    if later is None or not is_small or not all(later.takes(weight) for weight, _ in given):
        multiply(of_weights + of_rows)
        return [gradient for _, gradient in weights]
    multiply(of_rows)
    for weight, gradient in given:
        later.gradients[weight].append(gradient)
    later.waiting += of_weights
    if len(later.waiting) >= _WORTH_A_LAUNCH:
        with aside(of_weights[0].out.device):
            later.running += later.launch()
    return [None] * len(weights)
