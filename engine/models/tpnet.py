"""TPNet (Lu et al., 2024): an MLP-Mixer over latest events, each with its walks to the two ends."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.linear import linears
from engine.kernels.walk_products import PRODUCTS, walk_products
from engine.models.event_model import EventModel, Pairs, Roots
from engine.nn.linear import Linear
from engine.nn.mixer import MixerBlock, perceptron


class TPNet(EventModel):
    samples_neighbours = has_walks = True
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        dim, fused, self.time_scale = self.dim, self.fused, config.time_scale or 1
        self.pair_code = perceptron(PRODUCTS, 4 * PRODUCTS, PRODUCTS, fused=fused)
        # A token's first layer is in two parts, since the first does not depend on the other end.
        self.of_neighbour = Linear(dim + len(self.frequencies) + edge_features, 2 * dim, fused=fused)
        self.of_walks = Linear(2 * PRODUCTS, 2 * dim, bias=False, fused=fused)
        self.token = Linear(2 * dim, dim, fused=fused)
        self.blocks = nn.ModuleList(MixerBlock(config.neighbours, dim, fused=fused) for _ in range(2))
        self.link = perceptron(2 * dim + PRODUCTS, dim, 1, fused=fused)

    def score_pairs(self, roots: Roots, pairs: Pairs) -> Tensor:
        ends, neighbours = pairs.sides(roots.row), pairs.sides(roots.neighbours.slots.row).flatten(1)
        codes = walk_products(roots.walks, neighbours, ends, fused=self.fused)
        between = walk_products(roots.walks, ends[:, :1], ends[:, 1:], fused=self.fused)
        walks = self.of_walks(self.pair_code(codes).unflatten(1, (2, -1)).flatten(3))
        tokens = self.token((pairs.sides(self._of_neighbours(roots)) + walks).relu())
        for block in self.blocks:
            tokens = block(tokens, roots.dropout)
        joined = [tokens.mean(dim=2).flatten(1), self.pair_code(between).flatten(1)]
        return self.link(torch.cat(joined, dim=1))[:, 0]

    def _of_neighbours(self, roots: Roots) -> Tensor:
        around, layer = roots.neighbours, self.of_neighbour
        # The frequencies divide by the time scale, which has to come before the logarithm.
        events = around.describe((around.age / self.time_scale).log1p() * self.time_scale, fused=self.fused)
        weight = layer.weight[:, self.dim :].roll(-len(self.frequencies), dims=1)  # there φ comes first
        if self.node_projection is not None:  # otherwise all states are 0
            events = torch.cat([around.states(roots.nodes), events], dim=2)
            weight = torch.cat([layer.weight[:, : self.dim], weight], dim=1)
        (out,) = linears((events.flatten(0, 1), weight, layer.bias), fused=self.fused)
        return out.unflatten(0, events.shape[:2])
