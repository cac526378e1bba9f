"""Chooses the part of each run's trace that a timeline draws. A browser cannot draw a whole one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.compare.headline import headlines
from engine.analysis.timeline.span_arrays import per_run, span_arrays
from engine.profile.run import Run

MAX_SPANS = 4000
"""Plotly takes about half a second to zoom with this many bars."""

_SLOWEST_STEPS, _FASTEST_STEPS = 2.2, 12
_DEFAULT_RUNS, _DEFAULT_LANES = 16, 96


@dataclass(frozen=True)
class Window:
    spans: list[pd.DataFrame]
    """For each run, its spans that touch the window, with `start_ms` and `end_ms` from the window's start.

    Their index is their position among the run's spans.
    """
    lanes: list[list[tuple[int, str]]]
    """For each run, the (worker, lane) pairs that are shown."""
    origins_ns: list[int]
    """Where the window starts in each run's trace."""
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


def lanes_of(run: Run) -> list[tuple[int, str]]:
    """Each (worker, lane) that has a span anywhere in the trace, in the order of the strategy's lanes."""
    return span_arrays(run).lanes


def default_runs(runs: Sequence[Run]) -> list[Run]:
    """As many of a profile's traced runs as can be taken in: baselines, winners, then the most workers."""
    answers = [run for answer in headlines(runs) for run in (answer.baseline, answer.winner)]
    wanted = dict.fromkeys([*answers, *sorted(runs, key=lambda run: -run.config.workers)])
    chosen: list[Run] = []
    lanes = 0
    for run in [run for run in wanted if len(run.spans)][:_DEFAULT_RUNS]:
        lanes += len(lanes_of(run))
        if chosen and lanes > _DEFAULT_LANES and run not in answers[:2]:
            break
        chosen.append(run)
    return [run for run in runs if run in chosen]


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


def cut_window(
    runs: Sequence[Run], first_step: int, width_ms: float, max_spans: int = MAX_SPANS, side_lanes: bool = True
) -> Window:
    """Line the runs up where each has just finished `first_step` steps, and keep what follows.

    Without `side_lanes`, a run takes one row a worker.
    """
    origins = [int(_step_ends(run)[:first_step].max(initial=0)) for run in runs]
    lanes = [
        [pair for pair in lanes_of(run) if side_lanes or pair[1] == run.definition.lanes["step"]]
        for run in runs
    ]
    return window_from(runs, lanes, origins, width_ms, first_step, max_spans)


def window_from(
    runs: Sequence[Run],
    lanes: list[list[tuple[int, str]]],
    origins_ns: list[int],
    width_ms: float,
    first_step: int = 0,
    max_spans: int = MAX_SPANS,
) -> Window:
    """The window that starts at a given time of each run."""
    inside, starts, ends = [], [], []
    total = 0
    for run, shown, origin in zip(runs, lanes, origins_ns, strict=True):
        spans = span_arrays(run)
        wanted = np.array([pair in shown for pair in spans.lanes], bool)[spans.lane]
        start_ms = (spans.start - origin) / 1e6
        inside.append(np.flatnonzero(wanted & (spans.end > origin) & (start_ms < width_ms)))
        starts.append(start_ms[inside[-1]])
        ends.append(float(spans.end.max(initial=0) - origin) / 1e6)
        total += int(wanted.sum())
    shortened = sum(map(len, inside)) > max_spans
    if shortened:
        # Dropping spans from within the window would draw idle time that never was.
        width_ms = float(np.partition(np.concatenate(starts), max_spans)[max_spans])
        inside = [positions[start < width_ms] for positions, start in zip(inside, starts, strict=True)]
    frames = [_aligned(*each) for each in zip(runs, inside, origins_ns, strict=True)]
    return Window(frames, lanes, origins_ns, ends, first_step, width_ms, shortened, total)


@per_run
def _step_ends(run: Run) -> np.ndarray:
    """A step ends when its last worker has taken it."""
    spans = span_arrays(run)
    steps = spans.of("step")
    return np.sort(pd.Series(spans.end[steps]).groupby(spans.batch[steps]).max().to_numpy())


def _aligned(run: Run, positions: np.ndarray, origin: int) -> pd.DataFrame:
    spans = run.spans.iloc[positions].set_axis(positions)
    return spans.assign(start_ms=(spans["start_ns"] - origin) / 1e6, end_ms=(spans["end_ns"] - origin) / 1e6)
