"""GraphMixer, DyGFormer and TPNet in a plain eager loop, with all data on the device.

It takes our models' layers and first weights. Sampling, co-occurrence, walks, dropout and Adam are PyTorch's.
"""

import dataclasses
import time
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from engine.kernels.take_rows import Slots
from engine.kernels.temporal_attention import Neighbourhood
from engine.models.event_model import Pairs, Roots, scores_pairs
from engine.models.find import find_model
from engine.plan.walks import LENGTHS, WIDTH, Walks
from engine.training.events.scoring import add_layers
from engine.training.trainer import Trainer


@dataclasses.dataclass
class _TorchDropout:
    rate: float

    def next_window(self, *_: int) -> Self:
        return self

    def drop(self, values: Tensor) -> Tensor:
        return F.dropout(values, self.rate)


class Eager:
    def __init__(self, ours: Trainer, events: range) -> None:
        dataset: Any = ours.dataset
        graph, history, device = dataset.graph, dataset.history, ours.device
        self.config, self.events = dataclasses.replace(ours.config, kernels="reference"), events
        model = find_model(self.config.model)[0](self.config, graph.edge_features.shape[1])
        self.model: Any = add_layers(model, ours.dataset.task, 0, None).to(device)
        self.model.load_state_dict(ours.model.state_dict())
        self.adam = torch.optim.Adam(self.model.parameters(), lr=self.config.learning_rate or 0, fused=True)

        def put(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.int64 if array.dtype.kind == "i" else None, device=device)

        self.src, self.dst, self.elapsed, self.first, self.offsets, self.listed, self.peers = map(
            put, history
        )
        self.keys = (
            torch.arange(graph.nodes, device=device).repeat_interleave(self.offsets.diff()) << 32
            | self.listed
        )
        self.features, self.pool = put(graph.edge_features), put(dataset.sampler.in_training)
        self.nodes = torch.zeros(graph.nodes, self.config.dim, device=device)
        walks = np.zeros((graph.nodes * self.model.has_walks, LENGTHS, WIDTH), np.float32)
        if self.config.decay_time:
            start = history.first_at_time[events.start]
            every_node = np.arange(graph.nodes, dtype=np.int32)
            Walks.of(history, self.config.decay_time, self.config.seed).fill(walks, every_node, start)
        self.first_walks = self.walks = put(walks)

    def time(self) -> tuple[float, list[float]]:
        """Train on the events: the seconds and the losses."""
        self.walks, size = self.first_walks.clone(), self.config.batch_size
        self.model.train()
        if self.walks.is_cuda:
            torch.cuda.synchronize(self.walks.device)
        start = time.perf_counter()
        losses = torch.stack(
            [self._step(slice(first, first + size)) for first in self.events[::size]]
        ).tolist()
        return time.perf_counter() - start, losses

    def logits(self, batch: slice) -> Tensor:
        """[2, events]: the true links, and random ones."""
        src, model, unused = self.src[batch], self.model, self.src[:0]
        negatives = self.pool[torch.randint_like(src, len(self.pool))]
        nodes, before = torch.cat([src, self.dst[batch], negatives]), self.first[batch].repeat(3)
        places = torch.searchsorted(self.keys, nodes << 32 | before)[:, None] - 1
        places = places - torch.arange(self.config.neighbours, device=places.device)
        peers, events = self.peers[places].where(places >= self.offsets[nodes, None], -1), self.listed[places]
        ages = (self.elapsed[before, None] - self.elapsed[events]).float().clamp(min=0)
        around = Neighbourhood(
            self.features, model.frequencies, Slots(peers, unused, unused), events, ages, unused, 0
        )
        dropout: Any = _TorchDropout(self.config.dropout * model.training)
        roots = Roots(
            self.nodes[nodes], ages[:, 0], self.nodes, around, nodes, self.walks, dropout, unused, ()
        )
        if not scores_pairs(type(model)):
            return model.scorer(*model.embed(roots).tensor_split([len(src)]))
        pairs = Pairs(len(src), 2, unused)
        if model.counts_shared_neighbours:
            sides = pairs.sides(torch.cat([nodes[:, None], peers], dim=1))
            shared = (sides[:, :, :, None, None] == sides[:, None, None]).sum(dim=4) * (sides[..., None] >= 0)
            pairs = pairs._replace(shared=shared.float())
        return model.score_pairs(roots, pairs).view(2, -1)

    def _step(self, batch: slice) -> Tensor:
        true, false = self.logits(batch)
        loss = (F.softplus(-true) + F.softplus(false)).mean() / 2
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        if self.config.decay_time:
            self._extend_walks(batch, 1 / self.config.decay_time)
        return loss.detach()

    def _extend_walks(self, batch: slice, rate: float) -> None:
        """A batch at a time, as TPNet's authors do."""
        times, lengths = self.elapsed[batch], torch.arange(LENGTHS, device=self.walks.device)
        self.walks *= (-rate * (times[-1] - self.elapsed[batch.start - 1]) * lengths).exp().float()[:, None]
        weights = (-rate * (times[-1] - times)).exp().float().repeat(2)[:, None, None]
        ends, others = (
            torch.cat([self.src[batch], self.dst[batch]]),
            torch.cat([self.dst[batch], self.src[batch]]),
        )
        self.walks[:, 1:].index_add_(0, ends, weights * self.walks[others, :-1])
