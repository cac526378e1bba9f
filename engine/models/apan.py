"""APAN (Wang et al., 2021): events are mailed to neighbours, so that embedding a node samples none."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.memory_model import MemoryModel, Rows
from engine.nn.linear import Linear
from engine.nn.temporal_attention import NeighbourAttention


class APAN(MemoryModel):
    has_mailbox = True

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        dim = self.dim
        self.attention = NeighbourAttention(dim, 3 * dim + edge_features, config.heads, fused=self.fused)
        self.norm = nn.LayerNorm(dim)
        self.mlp = nn.Sequential(
            Linear(dim, dim, fused=self.fused), nn.ReLU(), Linear(dim, dim, fused=self.fused)
        )

    def update(self, rows: Rows) -> Tensor:
        assert rows.mailbox is not None
        heads = self.attention.by_head(rows.memory, rows.mails, rows.mailbox)
        return self.mlp(self.norm(rows.memory + torch.cat([*heads], dim=1)))
