"""The chain of spans that set a run's wall time: each began when the one before it let it."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.timeline.dependencies import LAUNCHING, START_AND_DRAIN, dependencies
from engine.analysis.timeline.span_arrays import NONE, per_run, span_arrays
from engine.profile.run import Run
from engine.strategies.strategy import STAGES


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


@per_run
def critical_path(run: Run) -> CriticalPath:
    """The run must have spans."""
    spans, waits = span_arrays(run), dependencies(run)
    chain = _walk_back(int(spans.end.argmax()), waits.blocker[waits.straggler].tolist())
    times = np.column_stack([spans.start[waits.straggler[chain]], spans.end[chain]]).ravel()
    # Two clocks may make neighbours overlap by microseconds, which must not count twice.
    start, end = np.minimum.accumulate(times[::-1])[::-1].clip(0).reshape(-1, 2).T

    by_stage = dict(zip(spans.stages, np.bincount(spans.stage[chain], end - start), strict=False))
    parts = {stage: by_stage.get(stage, 0) for stage in [*STAGES, *by_stage]}
    parts[LAUNCHING] = (start[1:] - end[:-1]).sum()
    parts[START_AND_DRAIN] = start[0] + spans.wall - end[-1]
    in_ms = {cause: float(ns) / 1e6 for cause, ns in parts.items() if ns}
    return CriticalPath(chain, start, end, in_ms, spans.wall / 1e6)


def _walk_back(span: int, before: list[int]) -> np.ndarray:
    chain = []
    while span != NONE:
        chain.append(span)
        # Each link is cut once used, since a damaged profile's waits may go round in a circle.
        before[span], span = NONE, before[span]
    return np.array(chain[::-1])
