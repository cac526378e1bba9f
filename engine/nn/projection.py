"""Linear maps that start from PyG's distributions, and can take their input width from the first call."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.parameter import UninitializedParameter, is_lazy

from engine.nn.plain import is_plain

# Backward copies the outputs' gradients together, so a large graph would pay in memory for a few launches.
_MOST_PACKED = 2**25


def glorot_(weight: Tensor) -> None:
    """Unlike `nn.init.xavier_uniform_`, this takes the fans from the last two dimensions."""
    bound = math.sqrt(6 / sum(weight.shape[-2:]))
    nn.init.uniform_(weight, -bound, bound)


class Projection(nn.Linear):
    def __init__(self, in_features: int, out_features: int, bias: bool, glorot: bool) -> None:
        self.glorot = glorot  # first, because `nn.Linear` resets its parameters as it is built
        super().__init__(in_features, out_features, bias)

    def reset_parameters(self) -> None:
        if is_lazy(self.weight) or not self.weight.numel():
            return
        bound = 1 / math.sqrt(self.weight.shape[1])
        if self.glorot:
            glorot_(self.weight)
        else:
            nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)


class LazyProjection(LazyModuleMixin, Projection):
    """Only the weight is lazy, as in PyG, so that a projection that is never called still saves alike."""

    cls_to_become = Projection
    weight: UninitializedParameter

    def __init__(self, out_features: int, bias: bool, glorot: bool) -> None:
        super().__init__(0, out_features, bias, glorot)
        self.weight = UninitializedParameter()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @torch.no_grad()
    def initialize_parameters(self, x: Tensor) -> None:
        if is_lazy(self.weight):  # it is not, once a checkpoint has been loaded
            self.weight.materialize((self.out_features, x.shape[-1]))
            self.reset_parameters()
        self.in_features = self.weight.shape[1]


def projection(in_features: int, out_features: int, *, bias: bool, glorot: bool = False) -> Projection:
    if in_features > 0:
        return Projection(in_features, out_features, bias, glorot)
    return LazyProjection(out_features, bias, glorot)


def project_into_heads(x: Tensor, projections: Sequence[Projection], heads: int) -> Sequence[Tensor]:
    """Each projection of x, as [rows, heads, width]. On a GPU, small ones share a product."""
    first = projections[0]
    eager = x.is_cuda and not torch.compiler.is_compiling()
    if not (eager and all(_stands_for_its_weights(one, first) for one in projections)) or (
        x.shape[0] * len(projections) * first.out_features > _MOST_PACKED
    ):
        return [one(x).unflatten(1, (heads, -1)) for one in projections]
    bias = None if first.bias is None else torch.cat([one.bias for one in projections])
    packed = functional.linear(x, torch.cat([one.weight for one in projections]), bias)
    return packed.view(x.shape[0], len(projections), heads, first.out_features // heads).unbind(1)


def _stands_for_its_weights(one: Projection, first: Projection) -> bool:
    return is_plain(one, Projection) and (one.bias is None) == (first.bias is None)
