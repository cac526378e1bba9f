"""Chooses the part of each run's trace that a timeline draws. A browser cannot draw a whole one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.analysis.compare.depth import families
from engine.analysis.compare.headline import Headline
from engine.analysis.timeline.span_arrays import per_run, span_arrays
from engine.profile.run import Run
from engine.report.view import MAX_SPANS, Panel, Window, in_ms
from engine.strategies.strategy import DISK

_SLOWEST_STEPS, _FASTEST_STEPS = 2.2, 12
_DEFAULT_RUNS, _DEFAULT_LANES = 16, 96


def lanes_of(run: Run) -> list[tuple[int, str]]:
    """Each (worker, lane) that has a span anywhere in the trace, in the order of the strategy's lanes."""
    return span_arrays(run).lanes


def default_runs(runs: Sequence[Run], answers: Sequence[Headline]) -> list[Run]:
    """As many of the `answers`' traced runs as can be taken in, with each pipeline at its best depth.

    Baselines, winners and wrong runs come first, then those with the most workers.
    """
    leading = [run for answer in answers for run in (answer.baseline, answer.winner, *answer.differing)]
    compared = {run for answer in answers for run in (*answer.others, *answer.inexact)}
    for line in (line for family in families(runs) for line in family.pipelines):
        best = max(line, key=lambda run: (run in leading, len(run.spans) > 0, run.speedup))
        compared -= set(line) - {best}
    others = sorted((run for run in runs if run in compared), key=lambda run: -run.config.workers)
    wanted = dict.fromkeys([*leading, *others])
    chosen: list[Run] = []
    lanes = 0
    for run in [run for run in wanted if len(run.spans)][:_DEFAULT_RUNS]:
        lanes += len(lanes_of(run))
        if chosen and lanes > _DEFAULT_LANES and run not in leading[:2]:
            break
        chosen.append(run)
    return [run for run in runs if run in chosen]


def traced_steps(run: Run) -> int:
    return len(_step_ends(run))


def default_first_step(runs: Sequence[Run], width_ms: float | None = None) -> int:
    """With every pipeline full, where the window's pace is most like each run's from then to its end.

    One plan may serve many steps, and a window that missed it would flatter a run that plans in line.
    """
    steps, width_ms = min(map(traced_steps, runs)), width_ms or default_width_ms(runs)
    full = max(0, min(max(run.depth for run in runs) + 2, steps // 2))
    if not steps:
        return full
    firsts = np.arange(full, steps)
    misfit = np.zeros(len(firsts))
    for run in runs:
        ends = _step_marks_ms(run)
        misfit += np.log(_pace(run, ends[firsts], width_ms) / _pace(run, ends[full], np.inf)) ** 2
        misfit[ends[firsts] + width_ms > ends[-1]] = np.inf
    return int(firsts[misfit.round(4).argmin()])


def traced_pace(run: Run) -> float:
    """In ms a step, over the whole trace."""
    return float(_step_marks_ms(run)[-1] / traced_steps(run))


def drawn_pace(run: Run, panel: Panel, width_ms: float) -> float | None:
    """In ms a step, within a window that starts where a step ends."""
    start_ms = panel.origin_ns / 1e6
    return float(_pace(run, np.array(start_ms), width_ms)) if start_ms < _step_marks_ms(run)[-1] else None


def default_width_ms(runs: Sequence[Run]) -> float:
    """Two steps of the slowest run; or down to one, where the fastest would be too dense to read."""
    steps = [(run.traced_seconds or 0) * 1e3 / run.steps or run.ms_per_step for run in runs]
    slowest, fastest = max(steps), min(steps)
    return float(np.clip(_FASTEST_STEPS * fastest, slowest * _SLOWEST_STEPS / 2, slowest * _SLOWEST_STEPS))


def longest_trace_ms(runs: Sequence[Run]) -> float:
    return max(float(run.spans["end_ns"].max()) for run in runs) / 1e6


def opening_window(runs: Sequence[Run], side_lanes: bool = True) -> Window:
    """The one that the app opens on."""
    return cut_window(runs, default_first_step(runs), default_width_ms(runs), side_lanes=side_lanes)


def cut_window(
    runs: Sequence[Run], first_step: int, width_ms: float, max_spans: int = MAX_SPANS, side_lanes: bool = True
) -> Window:
    """Line the runs up where each has just finished `first_step` steps, and keep what follows.

    Without `side_lanes`, a run takes one row a worker.
    """
    lanes = [
        [pair for pair in lanes_of(run) if side_lanes or pair[1] == run.definition.lanes["step"]]
        for run in runs
    ]
    return window_from(runs, lanes, step_origins(runs, first_step), width_ms, first_step, max_spans)


def step_origins(runs: Sequence[Run], first_step: int) -> list[int]:
    return [int(_step_ends(run)[:first_step].max(initial=0)) for run in runs]


def window_from(
    runs: Sequence[Run],
    lanes: list[list[tuple[int, str]]],
    origins_ns: list[int],
    width_ms: float,
    first_step: int = 0,
    max_spans: int = MAX_SPANS,
) -> Window:
    """The window that starts at a given time of each run."""
    inside, starts, total = [], [], 0
    for run, shown, origin in zip(runs, lanes, origins_ns, strict=True):
        spans = span_arrays(run)
        wanted = rows_of(run, shown)[spans.lane] >= 0
        start_ms = (spans.start - origin) / 1e6
        inside.append(np.flatnonzero(wanted & (spans.end > origin) & (start_ms < width_ms)))
        starts.append(start_ms[inside[-1]])
        total += int(wanted.sum())
    shortened = sum(map(len, inside)) > max_spans
    if shortened:
        # Dropping spans from within the window would draw idle time that never was.
        width_ms = float(np.partition(np.concatenate(starts), max_spans)[max_spans])
        inside = [positions[start < width_ms] for positions, start in zip(inside, starts, strict=True)]
    return Window(list(map(_panel, runs, lanes, inside, origins_ns)), width_ms, total, first_step, shortened)


def rows_of(run: Run, shown: list[tuple[int, str]]) -> np.ndarray:
    """For each of `lanes_of`, its row among those shown, or -1."""
    return np.array([shown.index(pair) if pair in shown else -1 for pair in lanes_of(run)], int)


def _pace(run: Run, start_ms: np.ndarray, width_ms: float) -> np.ndarray:
    """A step that the window cuts counts by its share of time."""
    marks = _step_marks_ms(run)
    end_ms = np.minimum(start_ms + width_ms, marks[-1])
    before, after = (np.interp(ms, marks, np.arange(len(marks))) for ms in (start_ms, end_ms))
    return (end_ms - start_ms) / (after - before)


def _step_marks_ms(run: Run) -> np.ndarray:
    return np.concatenate([[0], _step_ends(run)]) / 1e6


@per_run
def _step_ends(run: Run) -> np.ndarray:
    """A step ends when its last worker has taken it."""
    spans = span_arrays(run)
    steps = spans.of("step")
    return np.sort(pd.Series(spans.end[steps]).groupby(spans.batch[steps]).max().to_numpy())


def _panel(run: Run, lanes: list[tuple[int, str]], positions: np.ndarray, origin: int) -> Panel:
    arrays = span_arrays(run)
    spans = (
        run.spans.iloc[positions].set_axis(positions).assign(row=rows_of(run, lanes)[arrays.lane[positions]])
    )
    side = frozenset(row for row, (_, lane) in enumerate(lanes) if lane != run.definition.lanes["step"])
    end_ms = (arrays.end.max(initial=0) - origin) / 1e6
    notes = {DISK: f", {run.traffic.hit_rate:.0%} hits"} if run.traffic.features_from_disk else {}
    return Panel(run.label, lanes, in_ms(spans, origin), end_ms, origin, side_rows=side, lane_notes=notes)
