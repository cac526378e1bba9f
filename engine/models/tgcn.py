"""T-GCN (Zhao et al., 2020): a GRU over snapshots, each of whose gates has a GCN of its own."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.snapshot_gru import snapshot_gru, suits
from engine.models.snapshot_model import SnapshotModel, SnapshotView, of_nodes

GATES = ("update", "reset", "candidate")


class TGCN(SnapshotModel):
    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__(config, features)
        self.dim, self.propagates = config.dim, config.convolve_state
        self.convolutions = nn.ModuleDict({f"{gate}_gate": nn.Linear(features, self.dim) for gate in GATES})
        self.gates = nn.ModuleDict({f"{gate}_gate": nn.Linear(2 * self.dim, self.dim) for gate in GATES})

    def forward(self, snapshots: Sequence[SnapshotView], nodes: Tensor | None) -> Tensor:
        from_input, bias, from_state = zip(*map(self._fold_gate, self.gates), strict=True)
        if self.fused and not self.propagates and suits(snapshots[0].features, self.dim):
            return snapshot_gru(
                _stack_features(snapshots, nodes), *map(torch.cat, (from_input, bias, from_state))
            )
        gates_input, gates_bias, gates_state = (
            torch.cat(part[:2]) for part in (from_input, bias, from_state)
        )
        state = None
        for snapshot in snapshots:
            # Given ÂX alone, no node's state depends on another's, so only those that are asked for have one.
            x = snapshot.features if self.propagates else of_nodes(snapshot.features, nodes)
            mix: Any = snapshot.propagate if self.propagates else lambda values: values
            candidate = F.linear(x, from_input[2], bias[2])
            if state is None:  # it is 0, so this is (1 − update) × candidate
                state = F.linear(x, -from_input[0], -bias[0]).sigmoid_() * candidate.tanh_()
                continue
            gates = F.linear(x, gates_input, gates_bias).addmm_(mix(state), gates_state.T).sigmoid_()
            update, reset = gates.chunk(2, dim=1)
            state = torch.lerp(candidate.addmm_(mix(state * reset), from_state[2].T).tanh_(), state, update)
        assert state is not None
        return of_nodes(state, nodes) if self.propagates else state

    def _fold_gate(self, gate: str) -> tuple[Tensor, Tensor, Tensor]:
        """A gate's weights on ÂX, its bias, and its weights on the state. Two linear maps make one."""
        convolution: Any = self.convolutions[gate]
        linear: Any = self.gates[gate]
        on_convolved, on_state = linear.weight.split(self.dim, dim=1)
        return on_convolved @ convolution.weight, on_convolved @ convolution.bias + linear.bias, on_state


def _stack_features(snapshots: Sequence[SnapshotView], nodes: Tensor | None) -> Tensor:
    tables = [snapshot.features for snapshot in snapshots]
    if nodes is None:
        return torch.stack(tables)
    stacked = tables[0].new_empty(len(tables), len(nodes), tables[0].shape[1])
    for table, out in zip(tables, stacked, strict=True):
        torch.index_select(table, 0, nodes, out=out)
    return stacked
