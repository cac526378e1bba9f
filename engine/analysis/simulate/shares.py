"""Counts a worker's rows for any number of workers, by planning some batches of the graph."""

import dataclasses
from typing import NamedTuple

import numpy as np

from engine.graphs.events import EventGraph
from engine.graphs.split import split_points
from engine.plan.candidates import RandomNegatives
from engine.plan.history import build_history
from engine.plan.parts import FORWARDED, ROWS
from engine.plan.planner import Needs, Planner
from engine.profile.run import Run
from engine.strategies.strategy import Strategy

_SAMPLED_WORKERS = 8


class Share(NamedTuple):
    """The mean worker's rows in a step."""

    rows: float
    forwarded: float


class ShareCounter:
    def __init__(self, graph: EventGraph, run: Run) -> None:
        self._history, self._config = build_history(graph), run.config
        # A profile does not say whether an own model samples neighbours, but its traffic does.
        fan_outs = run.config.fan_outs if run.traffic.rows_requested > 3 * run.events else ()
        self._needs = Needs(RandomNegatives(graph.dst, split_points(graph.times)[0]), fan_outs)
        first = run.first_batch * run.config.batch_size
        self._events = range(first, min(first + run.events, graph.events))

    def count(self, strategy: Strategy, workers: int) -> Share:
        """Over the run's last whole plan buffer, in which the pipeline is full."""
        config, counted = dataclasses.replace(self._config, workers=workers), []
        for worker in range(0, workers, -(-workers // _SAMPLED_WORKERS)):
            planner = Planner(self._history, config, strategy, self._needs, threads=1, worker=worker)
            planner.begin(self._events, epoch=0)
            layout, steps = planner.layout, len(planner.counts)
            batches = range(steps)[max(0, steps // layout.batches - 1) * layout.batches :][: layout.batches]
            planner.fill(layout.view(np.zeros(layout.words, np.int32), np.float32), batches, padded=False)
            counted.append(planner.counts[batches.start : batches.stop, [ROWS, FORWARDED]])
        return Share(*np.concatenate(counted).mean(axis=0).tolist())
