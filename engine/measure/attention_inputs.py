"""The tensors that every schedule is given, and the passes over them."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from engine.instrument.ranges import stage_range
from engine.kernels.graph_attention.fixed import FixedGraph, edge_tensor, prepare_graph
from engine.kernels.graph_attention.operator import graph_attention
from engine.profile.kernel_config import KernelConfig


@dataclass(frozen=True, eq=False)
class AttentionInputs:
    model: str
    graph: FixedGraph
    """Fixed, so that a schedule's time holds no comparison of edges."""
    features: dict[str, Tensor]
    """q, k and v, and GATv2's att: all that has a gradient."""
    upstream: Tensor
    """The gradient of the output."""

    @classmethod
    def random(cls, edge_index: np.ndarray, nodes: int, config: KernelConfig) -> "AttentionInputs":
        device, dtype = torch.device(config.device), getattr(torch, config.dtype)
        generator = torch.Generator(device).manual_seed(config.seed)

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=device).to(dtype)

        widths = {"q": config.score_width, "k": config.score_width, "v": config.width}
        features = {name: draw(nodes, config.heads, width) for name, width in widths.items()}
        if config.model == "gatv2":
            features["att"] = draw(config.heads, config.width) * config.width**-0.5  # keeps scores near 1
        upstream = draw(nodes, config.heads, config.width)
        return cls(config.model, prepare_graph(torch.from_numpy(edge_index).to(device)), features, upstream)

    @property
    def edge_index(self) -> Tensor:
        return edge_tensor(self.graph)

    @property
    def device(self) -> torch.device:
        return self.upstream.device

    def in_float64(self) -> "AttentionInputs":
        features = {name: tensor.double() for name, tensor in self.features.items()}
        return dataclasses.replace(self, features=features, upstream=self.upstream.double())

    def forward(self, schedule: str) -> Tensor:
        with torch.no_grad(), stage_range("forward", 0):
            return self._attend(schedule, self.features)

    def train(self, schedule: str, mark: Callable[[int], None] = lambda boundary: None) -> list[Tensor]:
        """The output, then the gradients. `mark` is told of the start (0), the turn (1) and the end (2)."""
        # New leaves, since autograd ties a leaf to the stream of its first use.
        leaves = {name: tensor.detach().requires_grad_() for name, tensor in self.features.items()}
        mark(0)
        with torch.enable_grad(), stage_range("forward", 0):
            out = self._attend(schedule, leaves)
        mark(1)
        with stage_range("backward", 0):
            gradients = torch.autograd.grad(out, list(leaves.values()), self.upstream)
        mark(2)
        return [out.detach(), *gradients]

    def _attend(self, schedule: str, features: dict[str, Tensor]) -> Tensor:
        q, k, v = features["q"], features["k"], features["v"]
        att = features.get("att")
        return graph_attention(q, k, v, self.graph, score=self.model, att=att, schedule=schedule)
