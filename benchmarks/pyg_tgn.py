"""The first peer: TGN from PyTorch Geometric's parts, with our sizes and with all data on the device."""

import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.nn.link_scorer import LinkScorer


class PygTGN(nn.Module):
    def __init__(self, graph: EventGraph, config: RunConfig, events: range) -> None:
        super().__init__()
        torch.manual_seed(config.seed)
        self.events, self.batch_size, self.device = events, config.batch_size, torch.device(config.device)
        dim, width = config.dim, graph.edge_features.shape[1]
        message = IdentityMessage(width, dim, dim)
        self.memory = TGNMemory(graph.nodes, width, dim, dim, message, LastAggregator())
        self.attention = TransformerConv(
            dim, dim // config.heads, heads=config.heads, dropout=config.dropout, edge_dim=width + dim
        )
        self.scorer = LinkScorer(dim)
        self.to(self.device)
        self.adam = torch.optim.Adam(self.parameters(), lr=config.learning_rate or 0)
        self.neighbours = LastNeighborLoader(graph.nodes, config.neighbours, device=self.device)

        columns = (graph.src, graph.dst, graph.elapsed())
        self.src, self.dst, self.times = (torch.tensor(part).to(self.device, torch.long) for part in columns)
        self.features = torch.tensor(graph.edge_features, device=self.device)
        self.destinations = self.dst.unique()
        self.position = torch.empty(graph.nodes, dtype=torch.long, device=self.device)

    def time(self) -> tuple[float, list[float]]:
        """Train on the events, with the neighbour lists filled up to their start: the seconds and losses."""
        self.memory.reset_state()
        self.neighbours.reset_state()
        for batch in self._batches(range(self.events.start)):
            self.neighbours.insert(self.src[batch], self.dst[batch])
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        start = time.perf_counter()
        losses = torch.stack([self._step(batch) for batch in self._batches(self.events)]).tolist()
        return time.perf_counter() - start, losses

    def _batches(self, events: range) -> list[slice]:
        return [
            slice(start, min(start + self.batch_size, events.stop)) for start in events[:: self.batch_size]
        ]

    def _step(self, batch: slice) -> Tensor:
        src, dst = self.src[batch], self.dst[batch]
        negatives = self.destinations[torch.randint(len(self.destinations), src.shape, device=self.device)]
        roots = torch.cat([src, dst, negatives])
        nodes, edges, events = self.neighbours(roots.unique())
        self.position[nodes] = torch.arange(len(nodes), device=self.device)

        memory, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[edges[0]] - self.times[events]).float())
        embeddings = self.attention(memory, edges, torch.cat([ages, self.features[events]], dim=1))
        true, false = self.scorer(*embeddings[self.position[roots]].tensor_split([len(src)]))
        loss = (F.softplus(-true).mean() + F.softplus(false).mean()) / 2

        self.memory.update_state(src, dst, self.times[batch], self.features[batch])
        self.neighbours.insert(src, dst)
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.memory.detach()
        return loss.detach()
