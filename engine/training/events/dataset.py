"""An event graph made ready for training. The runs of a comparison share one."""

import functools
from collections.abc import Sequence

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.split import has_three_times, split_points
from engine.models.find import memory_model
from engine.plan.history import build_history, entries_where, typical_age
from engine.plan.mailbox import UNITS, index_mails, slots_written
from engine.plan.random import Negatives
from engine.plan.spares import Spares, find_held_events, index_spares
from engine.profile.run import GraphInfo
from engine.state.features import Features
from engine.state.placement import Placement
from engine.strategies.named import strategy_of
from engine.training.tasks.metrics import Scores, link_scores

_STEP_WIDTHS = 14  # a GRU's gates and their gradients, for each row
_AGE_IN_TIME_SCALES = 256  # so that the time code tells apart ages well below the typical one


class Dataset:
    def __init__(self, graph: EventGraph, events: int | None = None) -> None:
        """With `events`, the parts hold only the first so many."""
        self.graph = graph
        self.history = build_history(graph)
        times = graph.times[:events]
        train_end, validation_end = split_points(times)
        self.train = range(train_end)
        self.validation = range(train_end, validation_end)
        self.test = range(validation_end, len(times))
        self.has_enough_times = has_three_times(times)
        self.negatives = Negatives(graph.dst, train_end)
        self.mails = functools.cache(functools.partial(index_mails, self.history))
        self._spares: dict[tuple[int, int | None], Spares] = {}
        self._features: dict[Placement, Features] = {}

    @functools.cached_property
    def time_scale(self) -> float:
        """A length that is the same time in any unit, taken from the training events alone."""
        history, events = self.history, self.train.stop
        return (
            typical_age(history, events) or float(history.elapsed[events - 1]) or 1.0
        ) / _AGE_IN_TIME_SCALES

    def batch_starts(self, batch_size: int) -> np.ndarray:
        """Where a pass may start: whole batches after the first event, or into validation or test."""
        parts = (range(self.test.stop), self.validation, self.test)
        return np.concatenate([np.arange(part.start, part.stop, batch_size) for part in parts])

    def spares(self, config: RunConfig) -> Spares:
        key = (config.batch_size, config.neighbours if memory_model(config.model).has_mailbox else None)
        if key not in self._spares:
            self._spares[key] = self._index_spares(*key)
        return self._spares[key]

    def _index_spares(self, batch_size: int, mailed_neighbours: int | None) -> Spares:
        history = self.history
        held = find_held_events(history, self.batch_starts(batch_size))
        nodes, places = entries_where(history.offsets, held[history.events])
        if mailed_neighbours is None:
            return index_spares(history, nodes, history.events[places], 1)
        slots, events = slots_written(self.mails(mailed_neighbours), held)
        return index_spares(
            history, np.r_[nodes * UNITS, slots], np.r_[history.events[places], events], UNITS
        )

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
        return 4 * (
            (graph.nodes + len(self.spares(config).nodes)) * row + 2 * graph.events + rows * in_a_batch
        )

    def info(self) -> GraphInfo:
        graph = self.graph
        return GraphInfo(
            graph.name, graph.fingerprint, graph.nodes, graph.events, graph.edge_features.shape[1]
        )

    def events_in(self, events: range) -> int:
        return len(events)

    def scores(self, results: Sequence[np.ndarray]) -> Scores:
        return link_scores(results)

    def scores_after(self, trained: range, results: Sequence[np.ndarray]) -> Scores:
        """Of the events that follow, less those of a time that the weights have seen."""
        times = self.graph.times
        tied = np.searchsorted(times, times[trained[-1]], side="right") - trained.stop
        starts = np.cumsum([0, *(batch.shape[1] for batch in results)])
        return link_scores(
            [batch[:, max(0, tied - at) :] for batch, at in zip(results, starts, strict=False)]
        )
