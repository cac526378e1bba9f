"""EvolveGCN-O (Pareja et al., 2020): two GCN layers, whose weights a GRU evolves at each snapshot."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.models.snapshot_model import SnapshotModel, SnapshotView, of_nodes

# The update gate starts nearly shut. Otherwise a few evolutions draw all of a matrix's rows to one point.
_UPDATE_BIAS = 3.0


class EvolvingWeights(nn.Module):
    """[inputs, outputs]. Each row is both the input and the state of a GRU."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.initial = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, outputs)))
        self.cell = nn.GRUCell(outputs, outputs)
        nn.init.constant_(self.cell.bias_hh[outputs : 2 * outputs], _UPDATE_BIAS)

    def forward(self, evolutions: int) -> Tensor:
        weights: Tensor = self.initial
        for _ in range(evolutions):
            weights = self.cell(weights, weights)
        return weights


class EvolveGCN(SnapshotModel):
    reads_every_snapshot = False  # the weights evolve without seeing any
    propagates = True

    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__(config, features)
        self.evolutions = config.snapshots
        self.first = EvolvingWeights(features, config.dim)
        self.second = EvolvingWeights(config.dim, config.dim)

    def forward(self, snapshots: Sequence[SnapshotView], nodes: Tensor | None) -> Tensor:
        last = snapshots[-1]
        hidden = (last.features @ self.first(self.evolutions)).relu_()
        return of_nodes(last.propagate(hidden), nodes) @ self.second(self.evolutions)
