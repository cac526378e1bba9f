"""GraphMixer (Cong et al., 2023): an MLP-Mixer over each node's latest events, and no memory."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.event_model import EventModel, Roots
from engine.nn.linear import Linear
from engine.nn.mixer import MixerBlock


class GraphMixer(EventModel):
    samples_neighbours = True
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        dim, fused = self.dim, self.fused
        self.token = Linear(edge_features + len(self.frequencies), dim, fused=fused)
        self.blocks = nn.ModuleList(MixerBlock(config.neighbours, dim, fused=fused) for _ in range(2))
        self.output = Linear(2 * dim, dim, fused=fused)

    def embed(self, roots: Roots) -> Tensor:
        around, states = roots.neighbours, roots.memory
        tokens = self.token(around.describe(around.age, fused=self.fused))
        for block in self.blocks:
            tokens = block(tokens, roots.dropout)
        if self.node_projection is not None:  # otherwise all states are 0
            count = around.present().sum(dim=1, keepdim=True).clamp(min=1)
            states = states + around.states(roots.nodes).sum(dim=1) / count
        return self.output(torch.cat([tokens.mean(dim=1), states], dim=1))
