"""Draws a model's first weights from a generator of its own, since torch's is shared by every thread."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_FUNCTIONS = (
    "bernoulli multinomial normal poisson rand rand_like randint randint_like randn randn_like randperm"
)
_METHODS = (
    "bernoulli bernoulli_ cauchy_ exponential_ geometric_ log_normal_ multinomial normal_ random_ uniform_"
)
_DRAWS = {getattr(torch, name) for name in _FUNCTIONS.split()} | {
    getattr(Tensor, name) for name in _METHODS.split()
}


class SeededDraws(TorchFunctionMode):
    """Within it, this thread draws on the CPU what it would after `torch.manual_seed(seed)`."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        # `torch.nn.init` always passes the keyword.
        if (function in _DRAWS or "generator" in kwargs) and kwargs.get("generator") is None:
            devices = (item.device for item in (*args, *kwargs.values()) if isinstance(item, Tensor))
            if torch.device(kwargs.get("device") or next(devices, "cpu")).type == "cpu":
                kwargs = {**kwargs, "generator": self._generator}
        return function(*args, **kwargs)
