"""An event graph made ready for training. The runs of a comparison share one."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine.config import RunConfig, applies, is_own_model
from engine.distributed.group import ProcessGroup
from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.file_features import FileFeatures
from engine.graphs.split import has_three_times, split_points
from engine.models.find import find_model
from engine.models.specs import ATTENDED_NEIGHBOURS
from engine.plan.candidates import HardNegatives, RandomNegatives, Sampler
from engine.plan.history import build_history, typical_age
from engine.plan.mailbox import UNITS, Mails, index_mails, slots_written
from engine.plan.pair_history import PairHistory, count_variety
from engine.plan.pairs import PairIndex, index_pairs
from engine.plan.planner import Labelled, Needs
from engine.plan.random import permute
from engine.plan.spares import NO_SPARES, Spares, find_held_events, index_spares
from engine.plan.walks import Walks
from engine.profile.run import GraphInfo
from engine.state.features import Features
from engine.state.placement import Placement
from engine.strategies.named import strategy_of
from engine.strategies.planning import planners
from engine.training.events.event_tasks import EventClassification, EventPrediction, EventTask
from engine.training.tasks.metrics import Scores

_STEP_WIDTHS = 14  # a GRU's gates and their gradients, for each row
_AGE_IN_TIME_SCALES = 256  # so that the time code tells apart ages well below the typical one


class Dataset:
    def __init__(
        self,
        graph: EventGraph,
        events: int | None = None,
        negatives: int = 1,
        ends: tuple[int, int] | None = None,
    ) -> None:
        """With `events`, the parts hold only the first so many. `ends` are those of the first two."""
        self.graph = graph
        self.history = build_history(graph)
        times = graph.times[:events]
        train_end, validation_end = ends or split_points(times)
        self.train = range(train_end)
        self.validation = range(train_end, validation_end)
        self.test = range(validation_end, len(times))
        self.has_enough_times = has_three_times(times)
        self.sampler = RandomNegatives(graph.dst, train_end, negatives if graph.labels is None else 0)
        self.task: EventTask = EventPrediction(self.sampler.count)
        if graph.labels is not None:
            negative, positive = (1 + np.count_nonzero(graph.labels[:train_end] == label) for label in (0, 1))
            self.task = EventClassification(graph.edge_features.shape[1], positive / (negative + positive))
        self._mails: dict[int, Mails] = {}
        self._spares: dict[tuple[int, int | None], Spares] = {}
        self._features: dict[tuple[Placement, int], Features] = {}

    def settle(self, config: RunConfig) -> RunConfig:
        """With the options that follow from the graph."""
        decay_time = config.decay_time
        with suppress(InputError):  # the run will fail with it
            if find_model(config.model)[0].has_walks:
                decay_time = decay_time or float(self.history.elapsed[self.train[-1]]) or 1
        return dataclasses.replace(
            config,
            time_scale=config.time_scale or self._time_scale,
            decay_time=decay_time,
            pair_history=config.pair_history or self.graph.labels is not None,
        )

    def needs(self, config: RunConfig, stage_features: bool) -> Needs:
        """What a model asks of its plans. `config` is settled."""
        (model, spec), graph, is_own = find_model(config.model), self.graph, is_own_model(config.model)
        classifies = isinstance(self.task, EventClassification)
        return Needs(
            sampler=self._training_sampler(config),
            fan_outs=spec.fan_outs(config.neighbours, config.layers),
            mails=self.mails(config.neighbours) if spec.state == "mailbox" else None,
            stage_features=stage_features,
            spares=self.spares(config),
            memory=spec.state is not None,
            attends=applies("heads", config.model) and config.neighbours <= ATTENDED_NEIGHBOURS,
            dropout_keys=is_own or spec.state is None,
            shared_neighbours=model.counts_shared_neighbours,
            pair_history=self._pair_history(config) if config.pair_history else None,
            walks=self._walks(config) if model.has_walks else None,
            labelled=Labelled(graph.labels, graph.edge_features) if classifies else None,
        )

    def _training_sampler(self, config: RunConfig) -> Sampler:
        if not config.pair_history or self.graph.labels is not None:
            return self.sampler
        return HardNegatives(
            self.history, self.sampler, planners(config.threads or 1, config.device != "cpu")
        )

    def _pair_history(self, config: RunConfig) -> PairHistory:
        return PairHistory(self.pairs, self._variety, config.time_scale or 1, config.pair_lag)

    def _walks(self, config: RunConfig) -> Walks:
        return Walks.of(self.history, config.decay_time or 1, config.seed)

    def mails(self, neighbours: int) -> Mails:
        if neighbours not in self._mails:
            self._mails[neighbours] = self._index_mails(neighbours)
        return self._mails[neighbours]

    def _index_mails(self, neighbours: int) -> Mails:
        return index_mails(self.history, neighbours)

    @functools.cached_property
    def pairs(self) -> PairIndex:
        return index_pairs(self.history)

    @functools.cached_property
    def _variety(self) -> np.ndarray:
        return count_variety(self.history)

    def withhold(self, share: float) -> "Dataset":
        """Without the training events of a share of the nodes, drawn from those that are active later."""
        if not share:
            return self
        graph, end = self.graph, self.train.stop
        active = np.union1d(graph.src[end:], graph.dst[end:])
        count = min(len(active), int(share * graph.nodes))
        withheld = np.zeros(graph.nodes, bool)
        withheld[active[[permute(position, len(active), 0) for position in range(count)]]] = True
        kept = ~(withheld[graph.src] | withheld[graph.dst]) | (np.arange(graph.events) >= end)
        if (gone := graph.events - int(kept.sum())) == end:
            raise InputError(f"--withhold {share} leaves {graph.name} no training event. Lower it.")
        arrays = {name: getattr(graph, name)[kept] for name in ("src", "dst", "times", "edge_features")}
        return Dataset(dataclasses.replace(graph, **arrays), ends=(end - gone, self.validation.stop - gone))

    def new_node_events(self, known: "Dataset") -> np.ndarray:
        """Which test events have an end that `known`'s training events lack."""
        trained, test = np.zeros(self.graph.nodes, bool), slice(self.test.start, self.test.stop)
        for ends in (known.graph.src, known.graph.dst):
            trained[ends[: known.train.stop]] = True
        return ~(trained[self.graph.src[test]] & trained[self.graph.dst[test]])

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
        if (state := find_model(config.model)[1].state) is None:
            return NO_SPARES
        key = (config.batch_size, config.neighbours if state == "mailbox" else None)
        if key not in self._spares:
            self._spares[key] = self._index_spares(*key)
        return self._spares[key]

    def _index_spares(self, batch_size: int, mailed_neighbours: int | None) -> Spares:
        history = self.history
        held = find_held_events(history, self.batch_starts(batch_size))
        if not len(own := np.flatnonzero(held)):
            return NO_SPARES
        nodes, own = np.r_[history.src[own], history.dst[own]], np.tile(own, 2)
        if mailed_neighbours is None:
            return index_spares(history, nodes, own, 1)
        slots, events = slots_written(self.mails(mailed_neighbours), held)
        return index_spares(history, np.r_[nodes.astype(np.int64) * UNITS, slots], np.r_[own, events], UNITS)

    def features(self, placement: Placement, group: ProcessGroup) -> Features:
        """Workers fill a host's copy together, so each size of group has its own."""
        key = (placement, group.size if placement.on_host or placement.device.type == "cpu" else 1)
        if key not in self._features:
            self._features[key] = Features(self.graph, placement, group)
        return self._features[key]

    def bytes_to_place(self, placement: Placement) -> int:
        """Those that runs share, and that are not there yet."""
        tables: tuple[np.ndarray | FileFeatures, ...] = (self.graph.edge_features, self.graph.node_features)
        if placement.device.type == "cpu":  # which uses an array where it is
            tables = tuple(table for table in tables if isinstance(table, FileFeatures))
        return (
            0 if any(key[0] == placement for key in self._features) else sum(table.nbytes for table in tables)
        )

    def state_bytes(self, config: RunConfig) -> int:
        """A run's own: its nodes' rows, its logits and, roughly, its largest batch's buffers."""
        try:
            graph, (_, spec) = self.graph, find_model(config.model)
        except InputError:  # the run will fail with it, and a comparison's others go on
            return 0
        row, candidates = (
            2 * config.dim * {"mailbox": UNITS, "memory": 1, None: 0}[spec.state],
            self.sampler.count,
        )
        roots = (1 + candidates) * -(-min(config.batch_size, graph.events) // config.workers)
        requests = roots * math.prod(1 + each for each in spec.fan_outs(config.neighbours, config.layers))
        rows = min(requests, graph.nodes) if strategy_of(config).dedup else requests
        in_a_batch = 2 * (row + config.dim + graph.edge_features.shape[1]) + _STEP_WIDTHS * config.dim
        nodes = graph.nodes + len(self.spares(config).nodes)
        return 4 * ((nodes * row + candidates * graph.events) // config.workers + rows * in_a_batch)

    def info(self) -> GraphInfo:
        graph = self.graph
        sizes = (graph.nodes, graph.events, graph.edge_features.shape[1])
        return GraphInfo(
            graph.name, graph.fingerprint, *sizes, task="links" if graph.labels is None else "labels"
        )

    def events_in(self, events: range) -> int:
        return len(events)

    def scores_after(self, trained: range, results: Sequence[np.ndarray]) -> Scores:
        """Of the events that follow, less those of a time that the weights have seen."""
        times = self.graph.times
        tied = np.searchsorted(times, times[trained[-1]], side="right") - trained.stop
        starts = np.cumsum([0, *(batch.shape[1] for batch in results)])
        return self.task.score(
            [batch[:, max(0, tied - at) :] for batch, at in zip(results, starts, strict=False)]
        )
