"""The snapshot models as they are usually written with PyG's layers: the peer, and the tests' oracle.

They share only their first weights, their data and their negatives with the engine.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.utils import add_remaining_self_loops, scatter

from engine.config import RunConfig
from engine.plan.random import EVALUATION_EPOCH
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.tasks.metrics import Scores

_GATES = ("update_gate", "reset_gate", "candidate_gate")


class Graph(NamedTuple):
    x: Tensor
    edge_index: Tensor
    edge_weight: Tensor | None


class TGCN(nn.Module):
    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__()
        self.dim = dim = config.dim
        self.mixes = config.convolve_state
        self.propagation = GCNConv(dim, dim, bias=False)
        self.propagation.lin = nn.Identity()
        self.convolutions = nn.ModuleDict({gate: GCNConv(features, dim) for gate in _GATES})
        self.gates = nn.ModuleDict({gate: nn.Linear(2 * dim, dim) for gate in _GATES})

    def forward(self, graphs: Sequence[Graph]) -> Tensor:
        def gate(name: str, graph: Graph, state: Tensor) -> Tensor:
            state = self.propagation(state, *graph[1:]) if self.mixes else state
            return self.gates[name](torch.cat([self.convolutions[name](*graph), state], dim=1))

        state = graphs[0].x.new_zeros(len(graphs[0].x), self.dim)
        for graph in graphs:
            update, reset = (gate(name, graph, state).sigmoid() for name in _GATES[:2])
            state = update * state + (1 - update) * gate(_GATES[2], graph, state * reset).tanh()
        return state


class EvolveGCN(nn.Module):
    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__()
        self.first, self.second = (self._layer(width, config.dim) for width in (features, config.dim))
        self.propagation = GCNConv(config.dim, config.dim, bias=False)
        self.propagation.lin = nn.Identity()

    @staticmethod
    def _layer(inputs: int, outputs: int) -> Any:
        layer = nn.ModuleDict({"cell": nn.GRUCell(outputs, outputs)})
        layer.register_parameter("initial", nn.Parameter(torch.empty(inputs, outputs)))
        return layer

    def forward(self, graphs: Sequence[Graph]) -> Tensor:
        first, second = self.first.initial, self.second.initial
        for _ in graphs:
            first, second = self.first.cell(first, first), self.second.cell(second, second)
        x, *edges = graphs[-1]
        return self.propagation(self.propagation(x @ first, *edges).relu() @ second, *edges)


class DySAT(nn.Module):
    def __init__(self, config: RunConfig, features: int) -> None:
        super().__init__()
        dim, self.heads = config.dim, config.heads
        self.gat = GATConv(features, dim // config.heads, config.heads)
        self.positions = nn.Parameter(torch.empty(config.snapshots, dim))
        self.query, self.key, self.value = (nn.Linear(dim, dim, bias=False) for _ in range(3))
        self.feed_forward = nn.Linear(dim, dim)

    def forward(self, graphs: Sequence[Graph]) -> Tensor:
        history = torch.stack([F.elu(self.gat(x, edges)) for x, edges, _ in graphs], dim=1) + self.positions
        q, k, v = (
            layer(history).unflatten(2, (self.heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return (history + attended + self.feed_forward(attended).relu())[:, -1]


class Forecaster(nn.Linear):
    def __init__(self, dim: int, own: int, outputs: int) -> None:
        super().__init__(dim, outputs)
        if own:
            self.of_own = nn.Parameter(torch.empty(outputs, own))
            self.hidden, self.of_hidden = nn.Linear(dim + own, 64), nn.Linear(64, outputs)

    def forward(self, z: Tensor, own: Any = None) -> Tensor:
        if not hasattr(self, "of_own"):
            return super().forward(z)
        hidden = self.hidden(torch.cat([z, own], dim=1)).relu()
        return super().forward(z) + F.linear(own, self.of_own) + self.of_hidden(hidden)


class PygSnapshots:
    """The plain loop. Snapshots are built beforehand on the host, and each step moves those that it takes."""

    def __init__(
        self,
        dataset: SnapshotDataset,
        config: RunConfig,
        weights: Mapping[str, Tensor],
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._dataset, self._config, self._dtype = dataset, config, dtype
        self._device, self._rate = torch.device(config.device), dataset.settle(config).learning_rate or 0.0
        self._signals, self._targets = (
            torch.from_numpy(table).to(dtype) for table in (dataset.inputs, dataset.targets)
        )
        self._fixed = torch.from_numpy(dataset.fixed_features(config.dim, config.seed)).to(
            self._device, dtype
        )
        self._graphs = [self._build(snapshot) for snapshot in range(dataset.graph.snapshots)]

        kind = {"tgcn": TGCN, "evolvegcn": EvolveGCN, "dysat": DySAT}[config.model]
        self.model: Any = kind(config, max(1, dataset.channels) + self._fixed.shape[1])
        dim = config.dim
        if dataset.channels:
            self._span = config.snapshots if config.model != "evolvegcn" else 1
            own = self._span * dataset.channels * config.own_history
            self.model.forecaster = Forecaster(dim, own, config.horizon * dataset.channels)
        else:
            layers = (nn.Linear(dim, dim), nn.Linear(dim, dim, bias=False), nn.Linear(dim, 1))
            self.model.scorer = nn.ModuleDict(
                dict(zip(("source", "destination", "score"), layers, strict=True))
            )
        self.model.to(self._device, dtype)
        shapes = self.model.state_dict()
        self._first = {
            pyg_name(name): value.clone().view_as(shapes[pyg_name(name)]) for name, value in weights.items()
        }
        self.restart()

    def restart(self) -> None:
        self.model.load_state_dict(self._first)
        self._adam = torch.optim.Adam(self.model.parameters(), lr=self._rate)

    def outputs(self, step: int, epoch: int) -> tuple[Tensor, Tensor]:
        """The logits or the forecast, and the loss."""
        z = self.model([self._move(k) for k in range(step - self._config.snapshots + 1, step + 1)])
        if self._dataset.channels:
            own, target = (
                table.to(self._device).unflatten(1, (len(z), -1))
                for table in (
                    self._signals[step + 1 - self._span : step + 1],
                    self._targets[step + 1 :][: self._config.horizon],
                )
            )
            forecast = torch.stack(
                self.model.forecaster(z, torch.cat(list(own), dim=1)).chunk(len(target), dim=1)
            )
            errors = forecast - target.nan_to_num()
            if self._config.own_history and epoch != EVALUATION_EPOCH:
                errors = errors * errors.new_tensor(self._dataset.scales.spreads())
            return forecast, errors[~target.isnan()].square().mean()
        graph, scorer = self._dataset.graph, self.model.scorer
        links = self._dataset.links_after(step)
        candidates = self._dataset.sampler.sample(range(links.start, links.stop), self._config.seed, epoch)
        ends = np.vstack([graph.src[links], candidates.T])
        roots = z[torch.from_numpy(ends).to(self._device)]
        logits = scorer.score((scorer.source(roots[0]) + scorer.destination(roots[1:])).relu())[..., 0]
        labels = logits.new_tensor([[1], [0]]).expand_as(logits)
        loss = F.binary_cross_entropy_with_logits(logits, labels, reduction="sum") / max(1, logits.numel())
        return logits, loss

    def train(self, steps: range, epoch: int) -> np.ndarray:
        losses = []
        for step in steps:
            self._adam.zero_grad()
            loss = self.outputs(step, epoch)[1]
            loss.backward()
            self._adam.step()
            losses.append(loss.detach())
        return torch.stack(losses).cpu().numpy()

    @torch.no_grad()
    def scores(self, steps: range) -> Scores:
        results = [self.outputs(step, EVALUATION_EPOCH)[bool(self._dataset.channels)] for step in steps]
        if self._dataset.channels:
            return Scores(mse=float(torch.stack(results).mean()))
        return self._dataset.task.score([result.cpu().numpy() for result in results])

    def _build(self, snapshot: int) -> Graph:
        """With only the part of X that varies."""
        graph, listed = self._dataset.graph, self._dataset.graph.edges_of(snapshot)
        edges = torch.from_numpy(np.stack([graph.src[listed], graph.dst[listed]])).long()
        weights = None if graph.weights is None else torch.tensor(graph.weights[listed], dtype=self._dtype)
        if graph.symmetric:
            mirrored = edges[0] != edges[1]
            edges = torch.cat([edges, edges[:, mirrored].flip(0)], dim=1)
            weights = None if weights is None else torch.cat([weights, weights[mirrored]])
        if self._dataset.channels:
            return Graph(self._signals[snapshot].view(graph.nodes, -1), edges, weights)
        ones = torch.ones(edges.shape[1], dtype=self._dtype)
        looped, counted = add_remaining_self_loops(
            edges, ones if weights is None else weights, 1, graph.nodes
        )
        return Graph(scatter(counted, looped[1]).clamp(min=1).log()[:, None], edges, weights)

    def _move(self, snapshot: int) -> Graph:
        x, edges, weights = self._graphs[snapshot]
        x = torch.cat([x.to(self._device), self._fixed], dim=1)
        return Graph(x, edges.to(self._device), None if weights is None else weights.to(self._device))


def pyg_name(name: str) -> str:
    """Where these models keep one of the engine's weights."""
    if name.startswith("convolutions"):
        return name.replace(".weight", ".lin.weight")
    in_gat = {"projection": "lin.weight", "bias": "bias", "att_src": "att_src", "att_dst": "att_dst"}
    return f"gat.{in_gat[name]}" if name in in_gat else name
