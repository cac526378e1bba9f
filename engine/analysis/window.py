"""Chooses the part of each run's trace that a timeline draws. A browser cannot draw a whole one."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.headline import headlines
from engine.trace.run import Run

MAX_SPANS = 4000
"""Plotly takes about half a second to zoom with this many bars."""

_SLOWEST_STEPS, _FASTEST_STEPS = 2.2, 12
_DEFAULT_RUNS, _DEFAULT_LANES = 16, 96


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


def lanes_of(run: Run) -> list[tuple[int, str]]:
    """Each (worker, lane) that has a span anywhere in the trace, in the order of the strategy's lanes."""
    order = list(dict.fromkeys([*run.definition.lanes.values(), *run.spans["lane"].unique()]))
    used = run.spans[["worker", "lane"]].drop_duplicates().itertuples(index=False, name=None)
    return sorted(used, key=lambda pair: (pair[0], order.index(pair[1])))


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


def computing_lanes(run: Run) -> Run:
    """The run without its side lanes' spans, so that it takes one row a worker."""
    return dataclasses.replace(run, spans=run.spans[run.spans["lane"] == run.definition.lanes["step"]])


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
    """A step ends when its last worker has taken it."""
    return np.sort(run.spans[run.spans["stage"] == "step"].groupby("batch")["end_ns"].max().to_numpy())


def _aligned(run: Run, first_step: int) -> pd.DataFrame:
    ends = np.concatenate([[0], _step_ends(run)])
    origin = ends[min(first_step, len(ends) - 1)]
    return run.spans.assign(
        start_ms=(run.spans["start_ns"] - origin) / 1e6, end_ms=(run.spans["end_ns"] - origin) / 1e6
    )
