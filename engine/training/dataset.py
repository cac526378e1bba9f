"""An event graph made ready for training. The runs of a comparison share one."""

import functools
from collections.abc import Sequence

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.split import split_points
from engine.models.find import memory_model
from engine.plan.history import build_history
from engine.plan.mailbox import UNITS, index_mails
from engine.state.features import Features
from engine.state.placement import Placement
from engine.strategies.named import strategy_of
from engine.trace.run import GraphInfo
from engine.training.metrics import Scores, link_scores

_STEP_WIDTHS = 14  # a GRU's gates and their gradients, for each row


class Dataset:
    def __init__(self, graph: EventGraph) -> None:
        self.graph = graph
        self.history = build_history(graph)
        train_end, validation_end = split_points(graph.times)
        self.train = range(train_end)
        self.validation = range(train_end, validation_end)
        self.test = range(validation_end, graph.events)
        self.mails = functools.cache(functools.partial(index_mails, self.history))
        self._features: dict[Placement, Features] = {}

    def features(self, placement: Placement) -> Features:
        if placement not in self._features:
            self._features[placement] = Features(self.graph, placement)
        return self._features[placement]

    def bytes_to_place(self, placement: Placement) -> int:
        """Those that runs share, and that are not there yet."""
        tables = (self.graph.edge_features, self.graph.node_features)
        return 0 if placement in self._features else 4 * sum(table.size for table in tables)

    def state_bytes(self, config: RunConfig) -> int:
        """A run's own: its nodes' rows, two logits an event and, roughly, its largest batch's buffers."""
        try:
            graph, model = self.graph, memory_model(config.model)
        except InputError:  # the run will fail with it, and a comparison's others go on
            return 0
        row = 2 * config.dim * (UNITS if model.has_mailbox else 1)
        requests = (
            3 * min(config.batch_size, graph.events) * (1 + config.neighbours * model.samples_neighbours)
        )
        rows = min(requests, graph.nodes) if strategy_of(config).dedup else requests
        in_a_batch = 2 * (row + config.dim + graph.edge_features.shape[1]) + _STEP_WIDTHS * config.dim
        return 4 * (graph.nodes * row + 2 * graph.events + rows * in_a_batch)

    def info(self) -> GraphInfo:
        graph = self.graph
        return GraphInfo(
            graph.name, graph.fingerprint, graph.nodes, graph.events, graph.edge_features.shape[1]
        )

    def events_in(self, events: range) -> int:
        return len(events)

    def scores(self, results: Sequence[np.ndarray]) -> Scores:
        return link_scores(results)
