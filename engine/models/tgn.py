"""TGN (Rossi et al., 2020), with a row of two memories in place of the usual memory and mailbox."""

from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.event_model import Roots
from engine.models.memory_model import MemoryModel, Rows
from engine.models.specs import MAX_LAYERS
from engine.nn.memory_cell import MemoryGRU
from engine.nn.temporal_attention import TemporalAttention


class TGN(MemoryModel):
    samples_neighbours, max_layers = True, MAX_LAYERS

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__(config, edge_features)
        self.cell = MemoryGRU(self.input_width, self.dim, fused=self.fused)
        self.attention, *further = (
            TemporalAttention(self.dim, 2 * self.dim + edge_features, config.heads, fused=self.fused)
            for _ in range(config.layers)
        )
        self.further = nn.ModuleList(further)

    def update(self, rows: Rows) -> Tensor:
        return self.cell.update(rows.inputs, rows.event)

    def embed(self, roots: Roots) -> Tensor:
        return roots.through([self.attention, *self.further])
