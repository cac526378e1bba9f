"""Chooses the part of each run's trace that a timeline draws. A browser cannot draw a whole one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.trace.run import Run

MAX_SPANS = 4000
"""Plotly takes about half a second to zoom with this many bars."""

_SLOWEST_STEPS, _FASTEST_STEPS = 2.2, 12


@dataclass(frozen=True)
class Window:
    spans: list[pd.DataFrame]
    """For each run, its spans that touch the window, with `start_ms` and `end_ms` from the window's start."""
    trace_ends_ms: list[float]
    """Where each run's trace ends. What follows is not idle time."""
    first_step: int
    width_ms: float
    shortened: bool
    """Whether it is narrower than was asked, to keep to the bound on spans."""
    total_spans: int

    @property
    def drawn_spans(self) -> int:
        return sum(map(len, self.spans))


def traced_steps(run: Run) -> int:
    return len(_step_ends(run))


def default_first_step(runs: Sequence[Run]) -> int:
    """The first step at which every pipeline is full."""
    return max(0, min(max(run.depth for run in runs) + 2, min(map(traced_steps, runs)) // 2))


def default_width_ms(runs: Sequence[Run]) -> float:
    """Two steps of the slowest run; or down to one, where the fastest would be too dense to read."""
    steps = [(run.traced_seconds or 0) * 1e3 / run.steps or run.ms_per_step for run in runs]
    slowest, fastest = max(steps), min(steps)
    return float(np.clip(_FASTEST_STEPS * fastest, slowest * _SLOWEST_STEPS / 2, slowest * _SLOWEST_STEPS))


def longest_trace_ms(runs: Sequence[Run]) -> float:
    return max(float(run.spans["end_ns"].max()) for run in runs) / 1e6


def cut_window(runs: Sequence[Run], first_step: int, width_ms: float, max_spans: int = MAX_SPANS) -> Window:
    """Line the runs up where each has just finished `first_step` steps, and keep what follows."""
    aligned = [_aligned(run, first_step) for run in runs]
    frames = [spans[(spans["end_ms"] > 0) & (spans["start_ms"] < width_ms)] for spans in aligned]
    starts = np.sort(np.concatenate([frame["start_ms"].to_numpy() for frame in frames]))
    shortened = len(starts) > max_spans
    if shortened:
        # Dropping spans from within the window would draw idle time that never was.
        width_ms = float(starts[max_spans])
        frames = [frame[frame["start_ms"] < width_ms] for frame in frames]
    ends = [float(spans["end_ms"].max()) for spans in aligned]
    return Window(frames, ends, first_step, width_ms, shortened, sum(len(run.spans) for run in runs))


def _step_ends(run: Run) -> np.ndarray:
    return np.sort(run.spans.loc[run.spans["stage"] == "step", "end_ns"].to_numpy())


def _aligned(run: Run, first_step: int) -> pd.DataFrame:
    ends = np.concatenate([[0], _step_ends(run)])
    origin = ends[min(first_step, len(ends) - 1)]
    return run.spans.assign(
        start_ms=(run.spans["start_ns"] - origin) / 1e6, end_ms=(run.spans["end_ns"] - origin) / 1e6
    )
