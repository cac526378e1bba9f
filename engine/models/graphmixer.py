"""GraphMixer (Cong et al., 2023): an MLP-Mixer over each node's latest events, and no memory."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.event_model import EventModel, Roots
from engine.nn.mixer import MixerBlock


class GraphMixer(EventModel):
    samples_neighbours = True
    time_width = 100

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.token = nn.Linear(edge_features + len(self.frequencies), self.dim)
        self.blocks = nn.ModuleList(MixerBlock(config.neighbours, self.dim) for _ in range(2))
        self.output = nn.Linear(2 * self.dim, self.dim)

    def embed(self, roots: Roots) -> Tensor:
        around = roots.neighbours
        tokens = self.token(torch.cat([around.edge_features(), self.time_code(around.ages())], dim=2))
        for block in self.blocks:
            tokens = block(tokens, roots.dropout)
        nearby = around.states(roots.nodes).sum(dim=1) / around.present().sum(dim=1, keepdim=True).clamp(
            min=1
        )
        return self.output(torch.cat([tokens.mean(dim=1), roots.memory + nearby], dim=1))
