"""The chain of spans that set a timeline's length: each began when the one before it let it."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.timeline.timeline import LAUNCHING, NONE, START_AND_DRAIN, Timeline, per_timeline


@dataclass(frozen=True)
class CriticalPath:
    spans: np.ndarray
    """Their positions, in order of time."""
    start: np.ndarray
    end: np.ndarray
    """The part of each that is on the path, in ns. A collective's begins when its last worker enters."""
    parts: dict[str, float]
    """Cause → ms. They sum to `wall_ms`."""
    wall_ms: float


@per_timeline
def critical_path(timeline: Timeline) -> CriticalPath:
    chain = _walk_back(int(timeline.end.argmax()), timeline.blocker[timeline.straggler].tolist())
    times = np.column_stack([timeline.start[timeline.straggler[chain]], timeline.end[chain]]).ravel()
    # Two clocks may make neighbours overlap by microseconds, which must not count twice.
    start, end = np.minimum.accumulate(times[::-1])[::-1].clip(0).reshape(-1, 2).T

    parts = dict(zip(timeline.causes, np.bincount(timeline.cause[chain], end - start), strict=False))
    parts[LAUNCHING] = (start[1:] - end[:-1]).sum()
    parts[START_AND_DRAIN] = start[0] + timeline.wall - end[-1]
    in_ms = {cause: float(ns) / 1e6 for cause, ns in parts.items() if ns}
    return CriticalPath(chain, start, end, in_ms, timeline.wall / 1e6)


def _walk_back(span: int, before: list[int]) -> np.ndarray:
    chain = []
    while span != NONE:
        chain.append(span)
        # Each link is cut once used, since a damaged profile's waits may go round in a circle.
        before[span], span = NONE, before[span]
    return np.array(chain[::-1])
