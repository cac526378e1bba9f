"""JODIE (Kumar, Zhang and Leskovec, 2019): an RNN's memory, projected forward to the time of each root."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.event_model import Roots
from engine.models.memory_model import MemoryModel, Rows
from engine.nn.linear import Linear


class JODIE(MemoryModel):
    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        # The inputs begin with the old memory, so one product serves a tanh RNN's two.
        self.cell = Linear(self.input_width, self.dim, fused=self.fused)
        self.norm = nn.LayerNorm(self.dim)
        self.drift = Linear(self.dim, self.dim, fused=self.fused)

    def update(self, rows: Rows) -> Tensor:
        return torch.where(rows.event[:, None] >= 0, self.cell(rows.inputs).tanh(), rows.memory)

    def embed(self, roots: Roots) -> Tensor:
        return self.norm(roots.memory) * (1 + self.drift(self.time_code(roots.age)))
