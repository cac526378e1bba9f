"""The second peer: TGN from TGM's loader, hooks and modules, with our sizes."""

import copy
import time

import torch
import torch.nn.functional as F
from tgm import DGBatch, DGraph
from tgm.constants import PADDED_NODE_ID
from tgm.data import DGData, DGDataLoader
from tgm.hooks import DeduplicationHook, HookManager, NegativeEdgeSamplerHook, RecencyNeighborHook
from tgm.nn import LinkPredictor, TGNMemory
from tgm.nn.encoder.tgn import GraphAttentionEmbedding, IdentityMessage, LastAggregator
from torch import Tensor, nn

from engine.config import RunConfig
from engine.graphs.events import EventGraph

_HISTORY_BATCH = 2000


class TgmTGN(nn.Module):
    def __init__(self, graph: EventGraph, config: RunConfig, events: range) -> None:
        super().__init__()
        torch.manual_seed(config.seed)
        self.graph, self.batch_size, self.device = graph, config.batch_size, torch.device(config.device)
        dim, width = config.dim, graph.edge_features.shape[1]
        self.memory = TGNMemory(
            graph.nodes, width, dim, dim, IdentityMessage(width, dim, dim), LastAggregator()
        )
        self.attention = GraphAttentionEmbedding(dim, dim, width, self.memory.time_enc)
        assert (self.attention.conv.heads, self.attention.conv.dropout) == (config.heads, config.dropout)
        self.scorer = LinkPredictor(dim, hidden_dim=dim)
        self.to(self.device)
        self.adam = torch.optim.Adam(self.parameters(), lr=config.learning_rate or 0, fused=True)

        # Its loader scans the whole graph for each batch, so it is fastest with a graph of these events only.
        self.events = self._part(events)
        self.hooks = HookManager(keys=["train"])
        self.hooks.register_shared(NegativeEdgeSamplerHook(int(graph.dst.min()), int(graph.dst.max()) + 1))
        roots, times = ["edge_src", "edge_dst", "neg"], ["edge_time", "edge_time", "neg_time"]
        self.hooks.register_shared(RecencyNeighborHook(graph.nodes, [config.neighbours], roots, times))
        self.hooks.register_shared(DeduplicationHook())
        self.hooks.set_active_hooks("train")
        if events.start:
            for _ in DGDataLoader(self._part(range(events.start)), _HISTORY_BATCH, hook_manager=self.hooks):
                pass

    def time(self) -> tuple[float, list[float]]:
        """Train on the events, with the neighbour lists filled up to their start: the seconds and losses."""
        self.memory.reset_state()
        loader = DGDataLoader(self.events, self.batch_size, hook_manager=copy.deepcopy(self.hooks))
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        start = time.perf_counter()
        losses = torch.stack([self._step(batch) for batch in loader]).tolist()
        return time.perf_counter() - start, losses

    def _part(self, events: range) -> DGraph:
        graph, part = self.graph, slice(events.start, events.stop)
        ends = torch.stack([torch.tensor(graph.src[part]), torch.tensor(graph.dst[part])], dim=1)
        times = torch.tensor(graph.elapsed()[part]).long()
        data = DGData.from_raw(times, ends.int(), torch.tensor(graph.edge_features[part]), time_delta="s")
        return DGraph(data, self.device)

    def _step(self, batch: DGBatch) -> Tensor:
        neighbours = batch.nbr_nids[0]
        present = (neighbours != PADDED_NODE_ID).nonzero(as_tuple=True)
        roots = batch.global_to_local(batch.seed_nids[0]).long()
        # From each root to its neighbours, as TGM's own examples have it.
        edges = torch.stack([roots[present[0]], batch.global_to_local(neighbours[present]).long()])

        memory, updated = self.memory(batch.unique_nids)
        times, features = batch.nbr_edge_time[0][present], batch.nbr_edge_x[0][present]
        sources, true, false = self.attention(memory, updated, edges, times, features)[roots].chunk(3)
        loss = (F.softplus(-self.scorer(sources, true)) + F.softplus(self.scorer(sources, false))).mean() / 2

        self.memory.update_state(batch.edge_src, batch.edge_dst, batch.edge_time, batch.edge_x)
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        self.memory.detach()
        return loss.detach()
