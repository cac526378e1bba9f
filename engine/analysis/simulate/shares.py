"""Counts a worker's rows and messages for any number of workers, by planning some batches of the graph."""

import dataclasses
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.graphs.events import EventGraph
from engine.graphs.split import split_points
from engine.plan.candidates import RandomNegatives
from engine.plan.capacities import least_capacities
from engine.plan.history import History, build_history
from engine.plan.partition import by_modulo
from engine.plan.parts import FORWARDED, READ, ROWS, WRITTEN
from engine.plan.planner import Needs, Planner
from engine.plan.routes import Router
from engine.profile.run import Run
from engine.strategies.strategy import Strategy

_SAMPLED_WORKERS, _SAMPLED_STEPS = 4, 48
_indexed: WeakKeyDictionary[EventGraph, tuple[History, RandomNegatives]] = WeakKeyDictionary()


class Share(NamedTuple):
    """The mean worker's rows in a step."""

    rows: float
    forwarded: float
    sent: dict[str, float]
    """For each stage, the rows that it puts on the link for each row that it handles."""


class _Absent(NamedTuple):
    """Listing transfers asks the others nothing."""

    rank: int
    size: int


class ShareCounter:
    def __init__(self, graph: EventGraph, run: Run) -> None:
        if graph not in _indexed:
            _indexed[graph] = build_history(graph), RandomNegatives(graph.dst, split_points(graph.times)[0])
        (self._history, sampler), self._config, self._nodes = _indexed[graph], run.config, graph.nodes
        # A profile does not say whether an own model samples neighbours, but its traffic does.
        self._needs = Needs(
            sampler, run.config.fan_outs if run.traffic.rows_requested > 3 * run.events else ()
        )
        first, size = run.first_batch * run.config.batch_size, run.config.batch_size
        self._events = range(first, min(first + run.events, first + _SAMPLED_STEPS * size, graph.events))

    def count(self, strategy: Strategy, workers: int) -> Share:
        """Under replay a message has the length of its plan buffer's longest."""
        sampled = sorted({*np.linspace(0, workers - 1, _SAMPLED_WORKERS).astype(int).tolist()})
        counts, longest, crossing = zip(
            *(self._plan(strategy, workers, worker) for worker in sampled), strict=True
        )
        sent = (
            np.mean(longest, axis=0) * (workers - 1)
            if self._config.replay == "on"
            else np.mean(crossing, axis=0)
        )
        mean = np.mean(counts, axis=(0, 1))
        ratios = sent.mean(axis=0) / np.maximum(mean[[READ, FORWARDED, WRITTEN]], 1)
        return Share(
            mean[ROWS], mean[FORWARDED], dict(zip(("read", "relay", "write"), ratios.tolist(), strict=True))
        )

    def _plan(
        self, strategy: Strategy, workers: int, worker: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By step: the counts, and each stage's longest message of the buffer and its rows that cross."""
        config = dataclasses.replace(self._config, workers=workers, backend="gloo")
        planner = Planner(self._history, config, strategy, self._needs, threads=1, worker=worker)
        peers: Any = _Absent(worker, workers)
        router, layout = (
            Router(planner, by_modulo(self._nodes, workers), peers, strategy.dedup),
            planner.layout,
        )
        planner.begin(self._events, epoch=0)
        steps, buffer = range(len(planner.counts)), layout.view(np.zeros(layout.words, np.int32), np.float32)
        router.begin(1, steps, steps)
        longest, crossing = np.zeros((2, len(steps), 3))
        for first in steps[:: layout.batches]:
            batches, part = steps[first:][: layout.batches], slice(first, first + layout.batches)
            _, counts = router.list_transfers(buffer, batches, planner.fill(buffer, batches, padded=False))
            longest[part] = np.delete(least_capacities(counts, 1), worker, axis=1).max(axis=1, initial=0)
            crossing[part] = np.delete(counts.sum(axis=0), worker, axis=1).sum(axis=1).reshape(-1, 3)
        return planner.counts, longest, crossing
