"""TGN (Rossi et al., 2020), with a row of two memories in place of the usual memory and mailbox."""

from torch import Tensor

from engine.config import RunConfig
from engine.models.memory_model import MemoryModel, Roots, Rows
from engine.nn.memory_cell import MemoryGRU
from engine.nn.temporal_attention import TemporalAttention


class TGN(MemoryModel):
    samples_neighbours = True

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.cell = MemoryGRU(self.input_width, self.dim, fused=self.fused)
        self.attention = TemporalAttention(
            self.dim, 2 * self.dim + edge_features, config.heads, fused=self.fused
        )

    def update(self, rows: Rows) -> Tensor:
        return self.cell.update(rows.inputs, rows.event)

    def embed(self, roots: Roots) -> Tensor:
        return self.attention(roots.memory, roots.nodes, roots.neighbours)
