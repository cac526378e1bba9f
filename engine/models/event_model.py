"""What a model of events must say and do. Everything else, from plans to workers, is done for it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.kernels.link_scores import link_loss
from engine.kernels.temporal_attention import Neighbourhood
from engine.nn.dropout import Dropout
from engine.util.options import parse_settings


class Roots(NamedTuple):
    """A batch's sources, then its destinations, then its negatives."""

    memory: Tensor
    """[roots, dim]: each one's updated memory, if any, plus its projected features, if any."""
    age: Tensor
    """[roots]: the time since the node's last event strictly before this one, or −1 if there is none."""
    nodes: Tensor
    """[rows, dim]: the same as `memory`, for every node that the batch needs."""
    neighbours: Neighbourhood
    """For a model that samples them: each root's latest events. With one layer, its table is `nodes`."""
    row: Tensor
    """[roots]: its own, in `nodes` and in `walks`."""
    walks: Tensor
    dropout: Dropout
    targets: Tensor
    hops: tuple[Neighbourhood, ...]
    """These two are for `through`."""

    def through(self, layers: Iterable[Callable[[Tensor, Tensor, Neighbourhood], Tensor]]) -> Tensor:
        """Embed the roots by a layer for each hop, the farthest first.

        A layer takes its targets' states, a table of states, and where in that table their neighbours are.
        """
        own, table = self.targets, self.nodes
        for layer, around in zip(layers, self.hops, strict=True):
            own = table = layer(first_rows(own, len(around.age)), table, around)
        return own


class Pairs(NamedTuple):
    """What is scored: the batch's events, and then each column of their negatives."""

    events: int
    destinations: int
    """An event's. Any roots after those are the negatives' own sources."""
    shared: Tensor
    """[pairs, 2, 1 + neighbours, 2]: how often each end and each neighbour occurs on either side."""

    def ends(self, of_roots: Tensor) -> tuple[Tensor, Tensor]:
        """From a row for each root, to one for each pair's source and one for its destination."""
        pairs = self.destinations * self.events
        sources, destinations, own = of_roots.split([self.events, pairs, len(of_roots) - self.events - pairs])
        return torch.cat([sources, own] if len(own) else [sources] * self.destinations), destinations

    def sides(self, of_roots: Tensor) -> Tensor:
        """Likewise, as [pairs, 2, …]."""
        return torch.stack(self.ends(of_roots), dim=1)


class EventModel(nn.Module):
    """Subclass it, and define `embed` or `score_pairs`. Each must treat its rows independently."""

    samples_neighbours: ClassVar[bool] = False
    max_layers: ClassVar[int] = 1
    counts_shared_neighbours: ClassVar[bool] = False
    has_walks: ClassVar[bool] = False
    option_defaults: ClassVar[Mapping[str, Any]] = {}
    time_width: ClassVar[int | None] = None
    """Of the time code, where that is not `dim`."""
    frequencies: Tensor

    def __init__(self, config: RunConfig, edge_features: int) -> None:
        super().__init__()
        self.dim, self.fused = config.dim, config.kernels == "fused"
        self.model_options = parse_settings("model_options", config.model_options, self.option_defaults)
        # Fixed, because learned frequencies score lower and let rounding differences grow chaotically.
        frequencies = torch.logspace(0, -9, self.time_width or self.dim, dtype=torch.float64)
        self.register_buffer(
            "frequencies", (frequencies / (config.time_scale or 1)).float(), persistent=False
        )

    def embed(self, roots: Roots) -> Tensor:
        """Each root's embedding, [roots, dim], for the engine's scorer."""
        raise NotImplementedError

    def score_pairs(self, roots: Roots, pairs: Pairs) -> Tensor:
        """Each pair's logit, [pairs]. A model that defines it gets no scorer."""
        raise NotImplementedError

    def link_loss(self, logits: Tensor, weights: Tensor) -> Tensor:
        """From [candidates, events], with the true links first, and the weight of each event's terms."""
        return link_loss(logits, weights, fused=self.fused)

    def time_code(self, ages: Tensor) -> Tensor:
        """φ of each age, along one more axis, and 0 for a negative one."""
        return torch.cos(ages[..., None] * self.frequencies) * (ages[..., None] >= 0)


def scores_pairs(model: type[EventModel]) -> bool:
    return model.score_pairs is not EventModel.score_pairs


def first_rows(table: Tensor, count: int) -> Tensor:
    """A slice of everything would still cost backward a copy."""
    return table if len(table) == count else table[:count]
