"""TGN (Rossi et al., 2020), with a row of two memories in place of the usual memory and mailbox."""

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.take_rows import Slots, take_rows
from engine.kernels.temporal_attention import Neighbourhood
from engine.nn.link_scorer import LinkScorer
from engine.nn.memory_cell import MemoryGRU
from engine.nn.temporal_attention import TemporalAttention
from engine.plan.tape import Plan


class TGN(nn.Module):
    """A node's row is [its memory ‖ its last peer's]; `update` takes [row ‖ last event ‖ time code]."""

    frequencies: Tensor

    def __init__(self, config: RunConfig, edge_features: int, node_features: int) -> None:
        super().__init__()
        dim = self.dim = config.dim
        self.fused = config.kernels == "fused"
        self.dropout = config.dropout
        self.row_width = 2 * dim
        self.input_width = self.row_width + edge_features + dim

        # Fixed, because learned frequencies score lower and let rounding differences grow chaotically.
        frequencies = torch.logspace(0, -9, dim, dtype=torch.float64).float()
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.cell = MemoryGRU(self.input_width, dim, fused=self.fused)
        self.attention = TemporalAttention(dim, 2 * dim + edge_features, config.heads, fused=self.fused)
        self.scorer = LinkScorer(dim)
        self.node_projection = nn.Linear(node_features, dim) if node_features else None

    def update(self, inputs: Tensor, plan: Plan) -> Tensor:
        return self.cell.update(inputs, plan.row_feature)

    def score(self, memory: Tensor, edge_features: Tensor, node_features: Tensor, plan: Plan) -> Tensor:
        """Logits of the batch's true links and negatives, [2, events]."""
        if self.node_projection is not None:
            memory = memory + self.node_projection(node_features)
        roots = take_rows(memory, Slots(plan.root_row, plan.root_order, plan.root_offsets), fused=self.fused)
        around = Neighbourhood(
            features=edge_features,
            frequencies=self.frequencies,
            slots=Slots(plan.neighbour_row, plan.neighbour_order, plan.neighbour_offsets),
            feature=plan.neighbour_feature,
            age=plan.neighbour_age,
            kept=plan.kept,
            dropout=self.dropout if self.training else 0.0,
        )
        return self.scorer(self.attention(roots, memory, around))
