"""An event graph made ready for training. The runs of a comparison share one."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.split import has_three_times, split_points
from engine.models.find import find_model
from engine.plan.candidates import RandomNegatives
from engine.plan.history import build_history, entries_where, typical_age
from engine.plan.mailbox import UNITS, index_mails, slots_written
from engine.plan.spares import Spares, find_held_events, index_spares
from engine.profile.run import GraphInfo
from engine.state.features import Features
from engine.state.placement import Placement
from engine.strategies.named import strategy_of
from engine.training.tasks.metrics import Scores
from engine.training.tasks.task import LinkPrediction

_STEP_WIDTHS = 14  # a GRU's gates and their gradients, for each row
_AGE_IN_TIME_SCALES = 256  # so that the time code tells apart ages well below the typical one


class Dataset:
    def __init__(self, graph: EventGraph, events: int | None = None, negatives: int = 1) -> None:
        """With `events`, the parts hold only the first so many."""
        self.graph = graph
        self.history = build_history(graph)
        times = graph.times[:events]
        train_end, validation_end = split_points(times)
        self.train = range(train_end)
        self.validation = range(train_end, validation_end)
        self.test = range(validation_end, len(times))
        self.has_enough_times = has_three_times(times)
        self.sampler = RandomNegatives(graph.dst, train_end, negatives)
        self.task = LinkPrediction(self.sampler.count)
        self.mails = functools.cache(functools.partial(index_mails, self.history))
        self._spares: dict[tuple[int, int | None], Spares] = {}
        self._features: dict[Placement, Features] = {}

    def settle(self, config: RunConfig) -> RunConfig:
        """With the options that follow from the graph."""
        return dataclasses.replace(config, time_scale=config.time_scale or self._time_scale)

    @functools.cached_property
    def _time_scale(self) -> float:
        """A length that is the same time in any unit, taken from the training events alone."""
        age = typical_age(self.history, self.train.stop) or self.history.elapsed[self.train[-1]] or 1
        return float(age) / _AGE_IN_TIME_SCALES

    def items_a_batch(self, config: RunConfig) -> int:
        return config.batch_size

    def batch_starts(self, batch_size: int) -> np.ndarray:
        """Where a pass may start: whole batches after the first event, or into validation or test."""
        parts = (range(self.test.stop), self.validation, self.test)
        return np.concatenate([np.arange(part.start, part.stop, batch_size) for part in parts])

    def spares(self, config: RunConfig) -> Spares:
        key = (
            config.batch_size,
            config.neighbours if find_model(config.model)[1].state == "mailbox" else None,
        )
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
        """A run's own: its nodes' rows, its logits and, roughly, its largest batch's buffers."""
        try:
            graph, (_, spec) = self.graph, find_model(config.model)
        except InputError:  # the run will fail with it, and a comparison's others go on
            return 0
        row, candidates = 2 * config.dim * (UNITS if spec.state == "mailbox" else 1), self.sampler.count
        roots = (1 + candidates) * min(config.batch_size, graph.events)
        requests = roots * (1 + sum(spec.fan_outs(config.neighbours, config.layers)))
        rows = min(requests, graph.nodes) if strategy_of(config).dedup else requests
        in_a_batch = 2 * (row + config.dim + graph.edge_features.shape[1]) + _STEP_WIDTHS * config.dim
        nodes = graph.nodes + len(self.spares(config).nodes)
        return 4 * (nodes * row + candidates * graph.events + rows * in_a_batch)

    def info(self) -> GraphInfo:
        graph = self.graph
        return GraphInfo(
            graph.name, graph.fingerprint, graph.nodes, graph.events, graph.edge_features.shape[1]
        )

    def events_in(self, events: range) -> int:
        return len(events)

    def trivial_scores(self, seed: int) -> dict[str, Scores]:
        return {}

    def scores_after(self, trained: range, results: Sequence[np.ndarray]) -> Scores:
        """Of the events that follow, less those of a time that the weights have seen."""
        times = self.graph.times
        tied = np.searchsorted(times, times[trained[-1]], side="right") - trained.stop
        starts = np.cumsum([0, *(batch.shape[1] for batch in results)])
        return self.task.score(
            [batch[:, max(0, tied - at) :] for batch, at in zip(results, starts, strict=False)]
        )
