"""Each lane's idle gaps, and the cause of each."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.timeline.dependencies import (
    BUFFER,
    FULL_PIPELINE,
    GRAPH,
    LAUNCHING,
    PREVIOUS_GRAPH,
    SLOWER_WORKER,
    START_AND_DRAIN,
    dependencies,
)
from engine.analysis.timeline.span_arrays import NONE, per_run, span_arrays
from engine.profile.run import Run

WAITING_FOR = "waiting for "
"""With a stage's name, the cause of a gap that the stage's result ended."""

_CAUSES = (FULL_PIPELINE, PREVIOUS_GRAPH, SLOWER_WORKER, LAUNCHING, START_AND_DRAIN)
_FULL, _GRAPH, _WORKER, _LAUNCH, _ENDS = range(len(_CAUSES))


@dataclass(frozen=True)
class Gaps:
    """Each array has an entry for each gap. Times are in ns."""

    causes: list[str]
    cause: np.ndarray
    lane: np.ndarray
    start: np.ndarray
    end: np.ndarray
    waiting: np.ndarray
    awaited: np.ndarray
    """The positions of the span that was held up and of the one that held it up, or `NONE`."""


@dataclass(frozen=True)
class LaneTime:
    """In ms. Busy and idle times sum to the wall time."""

    worker: int
    lane: str
    name: str
    busy: float
    idle: dict[str, float]


@per_run
def idle_gaps(run: Run) -> Gaps:
    """The run must have spans."""
    spans, waits = span_arrays(run), dependencies(run)
    everyone, first = np.arange(len(spans.start)), waits.previous == NONE
    free = np.where(first, 0, spans.end[waits.previous])
    ready = np.where(first, spans.start, np.minimum(spans.end[waits.blocker], spans.start))
    by_stage = len(_CAUSES) + spans.stage[waits.blocker]
    cause = np.select([first, waits.kind == BUFFER, waits.kind == GRAPH], [_ENDS, _FULL, _GRAPH], by_stage)
    is_last = np.ones(len(everyone), bool)
    is_last[waits.previous[~first]] = False
    kinds = (
        (cause, free, ready, everyone, waits.blocker),
        (_LAUNCH, ready, spans.start, everyone, NONE),
        (_WORKER, spans.start, spans.start[waits.straggler], everyone, waits.straggler),
        (_ENDS, spans.end, np.where(is_last, spans.wall, 0), NONE, NONE),
    )
    found = []
    for why, start, end, waiting, awaited in kinds:
        real = np.flatnonzero(end > start)
        found.append(
            [each[real] for each in np.broadcast_arrays(why, spans.lane, start, end, waiting, awaited)]
        )
    causes = [*_CAUSES, *(f"{WAITING_FOR}{stage}" for stage in spans.stages)]
    return Gaps(causes, *map(np.concatenate, zip(*found, strict=True)))


@per_run
def lane_times(run: Run) -> list[LaneTime]:
    """The run must have spans. A collective's wait for its last worker is idle time."""
    spans, gaps = span_arrays(run), idle_gaps(run)
    shape = len(spans.lanes), len(gaps.causes)
    busy = np.bincount(spans.lane, spans.end - spans.start[dependencies(run).straggler]) / 1e6
    idle = np.bincount(gaps.lane * shape[1] + gaps.cause, gaps.end - gaps.start, np.prod(shape)) / 1e6
    return [
        LaneTime(
            worker,
            lane,
            f"worker {worker}: {lane}" if run.config.workers > 1 else lane,
            float(own_busy),
            {gaps.causes[cause]: float(own[cause]) for cause in np.argsort(-own) if own[cause]},
        )
        for (worker, lane), own_busy, own in zip(spans.lanes, busy, idle.reshape(shape), strict=True)
    ]
