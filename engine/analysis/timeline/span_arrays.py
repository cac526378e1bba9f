"""A run's spans as arrays, made once, so that a million of them are quick to search."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from engine.profile.run import Run
from engine.strategies.strategy import DISK

Result = TypeVar("Result")


def per_run(compute: Callable[[Run], Result]) -> Callable[[Run], Result]:
    """Keep the result while the run lives and has the same trace. It must not refer to the run."""
    kept: WeakKeyDictionary[Run, tuple[tuple[Any, ...], Result]] = WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(run: Run) -> Result:
        sources = (run.spans, run.waits, run.traced_seconds, run.definition, run.config)
        if run not in kept or any(old is not new for old, new in zip(kept[run][0], sources, strict=True)):
            kept[run] = sources, compute(run)
        return kept[run][1]

    return cached


@dataclass(frozen=True)
class SpanArrays:
    """Each array follows the rows of `Run.spans`, and a span's *position* is its row. Times are in ns."""

    stages: list[str]
    lanes: list[tuple[int, str]]
    """Each (worker, lane) that has a span, in the order of the strategy's lanes."""
    stage: np.ndarray
    lane: np.ndarray
    """These two index the lists above."""
    worker: np.ndarray
    batch: np.ndarray
    batches: np.ndarray
    start: np.ndarray
    end: np.ndarray
    wall: int
    """The traced pass, which began a little before its first span and ended a little after its last."""

    def of(self, *stages: str) -> np.ndarray:
        """Whether each span is of one of these stages."""
        return np.array([stage in stages for stage in self.stages], bool)[self.stage]


@per_run
def span_arrays(run: Run) -> SpanArrays:
    spans = run.spans
    worker, batch, batches, start, end = (
        spans[name].to_numpy() for name in ("worker", "batch", "batches", "start_ns", "end_ns")
    )
    stage, stages = pd.factorize(spans["stage"], use_na_sentinel=False)
    named, names = pd.factorize(spans["lane"], use_na_sentinel=False)
    leading = [lane for lane in ("plan", DISK) if lane in names]
    order = list(dict.fromkeys([*leading, *run.definition.lanes.values(), *names]))
    ranks = np.array([order.index(name) for name in names], np.int64)
    lane, pairs = pd.factorize(worker * len(order) + ranks[named], sort=True)
    lanes = [(pair // len(order), order[pair % len(order)]) for pair in pairs.tolist()]
    wall = max(round((run.traced_seconds or 0) * 1e9), int(end.max(initial=0)))
    return SpanArrays(list(stages), lanes, stage, lane, worker, batch, batches, start, end, wall)
