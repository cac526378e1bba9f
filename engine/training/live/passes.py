"""Runs a model on excerpts of its state: to score new events, to advance, and to ask what is next."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from engine.graphs.events import EventGraph
from engine.plan.buffer import NONE
from engine.plan.candidates import ListedCandidates
from engine.plan.spares import locate_units
from engine.training.checkpoint.asking import change_config
from engine.training.events.event_stages import EventStages
from engine.training.events.event_tasks import EventPrediction, EventTask, NodeEmbedding
from engine.training.live.excerpt import Excerpt
from engine.training.live.state import LiveState
from engine.training.trainer import Trainer
from engine.util.columns import distinct
from engine.util.progress import Progress

_PASSES = 20
_NEIGHBOURS_A_STEP, _NEIGHBOURS_A_THREAD = 2**15, 2**10
_FEW_STEPS = 256  # which take less time than capturing them


class Events(NamedTuple):
    """Between the state's nodes, or new ones that have the next numbers."""

    src: np.ndarray
    dst: np.ndarray
    times: np.ndarray
    features: Any


class Passes:
    def __init__(self, state: LiveState, trainer: Trainer) -> None:
        """Any trainer that has the model's weights will do."""
        self._state, self._trainer, self._config = state, trainer, trainer.config

    def score(
        self, new: Events, node_features: tuple[np.ndarray, np.ndarray], progress: Progress
    ) -> tuple[np.ndarray, Callable[[], None]]:
        """Each event's logit, and what would advance the state by them. Node features go with numbers."""
        state, count = self._state, len(new.src)
        # One more event of the last time, which is not run, has that time's writes held back.
        held = Events._make([*(np.append(column, column[-1]) for column in new[:3]), new.features])
        context = state.context(new.src, new.dst, runs=True, pairs=self._config.pair_history)
        task = self._trainer.dataset.task
        assert isinstance(task, EventTask)
        excerpt = self._excerpt(context, held, held.dst[:, None], task, node_features)
        trainer, past = self._start(excerpt, state.facts.batch_size, 2 * count, runs=True), excerpt.past
        stop = len(context) + count
        start = stop - (stop - past.start) % past.batch_size
        length = past.batch_size * math.ceil((1 + start - past.start) / past.batch_size / _PASSES)
        logits = []
        for first in range(past.start, start, length):
            progress((first - past.start) / (stop - past.start), "Scoring")
            logits.append(trainer.evaluate(range(first, min(first + length, start))).values[0])
        tables, pending = self._tables_at(trainer, excerpt, start)
        if start < stop:
            logits.append(trainer.evaluate(range(start, stop)).values[0])

        def advance() -> None:
            own = slice(len(context), stop)
            events = {
                "ends": np.stack([new.src, new.dst], axis=1),
                "time": new.times,
                "number": past.numbers[own],
                "tie": past.numbers[excerpt.history.first_at_time[own]],
            }
            state.tables.put(past.nodes, tables | {"features": excerpt.graph.node_features})
            state.pending = pending
            state.append(
                events | ({"ranks": excerpt.ranks()[own]} if self._config.pair_history else {}), new.features
            )

        return np.concatenate(logits)[-count:], advance

    def score_next(self, sources: np.ndarray, candidates: np.ndarray, time: Any) -> np.ndarray:
        """The logit of each source with each of its row of candidates, as the next event."""
        task = EventPrediction(candidates.shape[1])
        trainer, probes = self._probe(sources, candidates, time, task, runs=False)
        return trainer.evaluate(probes).values.T

    def embed(self, time: Any) -> np.ndarray:
        """Every node, with the open batch in its memory too."""
        nodes = np.arange(self._state.nodes, dtype=np.int32)
        task = NodeEmbedding(self._config.dim)
        trainer, probes = self._probe(nodes, nodes[:, None], time, task, runs=True)
        return trainer.evaluate(probes).values.T

    def _probe(
        self, sources: np.ndarray, candidates: np.ndarray, time: Any, task: EventTask, runs: bool
    ) -> tuple[Trainer, range]:
        """Put events of one later time after the state's. They leave no trace."""
        state, last = self._state, self._state.last_time
        later = last + 1 if last.dtype.kind == "i" else np.nextafter(last, np.inf)
        probes = Events(sources, sources, np.full(len(sources), later), state.log["features"][:0])
        wanted = distinct(candidates.ravel())
        context = state.context(sources, wanted[wanted != NONE], runs, self._config.pair_history)
        excerpt = self._excerpt(context, probes, candidates, task)
        elapsed, first = excerpt.history.elapsed, len(context)
        asked = -np.inf if time is None else float(time - state.facts.first_time)
        elapsed[first:] = max(asked, np.nextafter(elapsed[first - 1], np.inf))
        size = _NEIGHBOURS_A_STEP // self._neighbours(1 + candidates.shape[1])
        size = state.facts.batch_size if runs else min(max(1, size), len(sources))
        trainer, remembered = self._start(excerpt, size, candidates.size, runs), excerpt.past.start
        assert isinstance(trainer.stages, EventStages)
        if runs and remembered < first:
            trainer.evaluate(range(remembered, remembered := first))
        trainer.stages.hold_memory(remembered)
        return trainer, range(first, excerpt.graph.events)

    def _neighbours(self, roots: int) -> int:
        return roots * math.prod(1 + each for each in self._config.fan_outs)

    def _excerpt(
        self,
        context: np.ndarray,
        added: Events,
        candidates: np.ndarray,
        task: EventTask,
        node_features: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> Excerpt:
        state, log = self._state, self._state.log
        ends = log["ends"][context].T
        src, dst = (np.concatenate(parts) for parts in zip(ends, added[:2], strict=True))
        if len(context):
            nodes = distinct(src, dst, candidates[candidates != NONE])
            src, dst = (nodes.searchsorted(each).astype(np.int32) for each in (src, dst))
            candidates = np.where(candidates == NONE, NONE, nodes.searchsorted(candidates)).astype(np.int32)
            features = np.concatenate([log["features"][context], np.asarray(added.features)])
        else:  # a whole graph, whose features may be too many to copy
            nodes, features = np.arange(max(src.max(), dst.max()) + 1), added.features
        past = state.past(context, nodes, len(added.src))
        if node_features:
            past.tables["features"][nodes.searchsorted(node_features[0])] = node_features[1]
        times = np.concatenate([log["time"][context], added.times])
        graph = EventGraph("The state", src, dst, times, len(nodes), features, past.tables["features"])
        sampler = ListedCandidates(candidates, len(context), dst)
        return Excerpt(graph, past, (times - state.facts.first_time).astype(np.float64), sampler, task)

    def _start(self, excerpt: Excerpt, batch_size: int, roots: int, runs: bool) -> Trainer:
        """A trainer whose memory is as the open batch finds it."""
        config, state, past = self._config, self._state, excerpt.past
        is_long = not state.facts.events and excerpt.graph.events > _FEW_STEPS * batch_size
        changes: dict[str, Any] = {} if is_long else {"replay": "off"}
        if state.facts.events:
            changes["placement"] = "device"
        if self._neighbours(roots) < _NEIGHBOURS_A_THREAD:
            changes["threads"] = 1
        trainer = self._trainer.on(excerpt, change_config(config, batch_size=batch_size, **changes))
        rows, (units, pending) = past.tables["rows"], state.pending
        if state.facts.events and rows.size:
            memory, places = _memory(trainer, excerpt)
            memory[places(np.arange(rows.size // rows.shape[2]), past.settled)] = _on(
                memory, rows.reshape(-1, rows.shape[2])
            )
            if runs or past.start == len(past.ranks):
                nodes, slots = np.divmod(units, rows.shape[1])
                memory[places(past.nodes.searchsorted(nodes) * rows.shape[1] + slots, past.start)] = _on(
                    memory, pending
                )
        return trainer

    def _tables_at(
        self, trainer: Trainer, excerpt: Excerpt, start: int
    ) -> tuple[dict[str, np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """Those of the state, and its pending rows, where the batches before `start` have run."""
        settled, shape = int(excerpt.history.first_at_time[start]), excerpt.past.tables["rows"].shape
        tables = excerpt.tables_at(settled, self._config)
        if not shape[1]:
            return tables, self._state.pending
        (memory, places), units = (
            _memory(trainer, excerpt),
            excerpt.units_written(slice(settled, start), self._config),
        )
        rows = memory[places(np.arange(shape[0] * shape[1]), settled)].cpu().numpy().reshape(shape)
        nodes, slots = np.divmod(units, shape[1])
        pending = (
            excerpt.past.nodes[nodes].astype(np.int64) * shape[1] + slots,
            memory[places(units, start)].cpu().numpy(),
        )
        return tables | {"rows": rows}, pending


def _memory(
    trainer: Trainer, excerpt: Excerpt
) -> tuple[torch.Tensor, Callable[[np.ndarray, int], torch.Tensor]]:
    """The state table, and where in it some units are once the events before a given one have run."""
    stages = trainer.stages
    assert isinstance(stages, EventStages)

    def places(units: np.ndarray, stop: int) -> torch.Tensor:
        found = locate_units(stages.spares, units, excerpt.past.tables["rows"].shape[1], stop)
        return torch.from_numpy(found).to(trainer.device)

    return stages.memory.rows, places


def _on(memory: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(rows).to(memory.device)
