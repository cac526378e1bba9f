"""Each lane's idle gaps, and the cause of each."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.timeline.timeline import (
    FULL_PIPELINE,
    LAUNCHING,
    NONE,
    PREVIOUS_GRAPH,
    SLOWER_WORKER,
    START_AND_DRAIN,
    Timeline,
    Wait,
    per_timeline,
)

WAITING_FOR = "waiting for "
"""With a span's cause, such as a stage's name, the cause of a gap that the span ended."""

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


@per_timeline
def idle_gaps(timeline: Timeline) -> Gaps:
    start, end, blocker, straggler = timeline.start, timeline.end, timeline.blocker, timeline.straggler
    everyone, first = np.arange(len(start)), timeline.previous == NONE
    free = np.where(first, 0, end[timeline.previous])
    ready = np.where(first, start, np.minimum(end[blocker], start))
    special = [first, timeline.kind == Wait.BUFFER, timeline.kind == Wait.GRAPH]
    cause = np.select(special, [_ENDS, _FULL, _GRAPH], len(_CAUSES) + timeline.cause[blocker])
    is_last = np.ones(len(everyone), bool)
    is_last[timeline.previous[~first]] = False
    kinds = (
        (cause, free, ready, everyone, blocker),
        (_LAUNCH, ready, start, everyone, NONE),
        (_WORKER, start, start[straggler], everyone, straggler),
        (_ENDS, end, np.where(is_last, timeline.wall, 0), NONE, NONE),
    )
    found = []
    for why, since, until, waiting, awaited in kinds:
        real = np.flatnonzero(until > since)
        found.append(
            [each[real] for each in np.broadcast_arrays(why, timeline.lane, since, until, waiting, awaited)]
        )
    causes = [*_CAUSES, *(f"{WAITING_FOR}{cause}" for cause in timeline.causes)]
    return Gaps(causes, *map(np.concatenate, zip(*found, strict=True)))


@per_timeline
def lane_times(timeline: Timeline) -> list[LaneTime]:
    """A collective's wait for its last worker is idle time."""
    gaps, several = idle_gaps(timeline), any(worker for worker, _ in timeline.lanes)
    shape = len(timeline.lanes), len(gaps.causes)
    busy = np.bincount(timeline.lane, timeline.end - timeline.start[timeline.straggler], shape[0]) / 1e6
    idle = np.bincount(gaps.lane * shape[1] + gaps.cause, gaps.end - gaps.start, np.prod(shape)) / 1e6
    return [
        LaneTime(
            worker,
            lane,
            f"worker {worker}: {lane}" if several else lane,
            float(own_busy),
            {gaps.causes[cause]: float(own[cause]) for cause in np.argsort(-own) if own[cause]},
        )
        for (worker, lane), own_busy, own in zip(timeline.lanes, busy, idle.reshape(shape), strict=True)
    ]
