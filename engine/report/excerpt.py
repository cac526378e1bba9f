"""The part of any profile's timelines that a printed figure holds, and words for what it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.compare.headline import headlines
from engine.analysis.timeline.trace_summary import TraceSummary, summarise
from engine.instrument.colours import SPAN_COLOURS
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.run import Run
from engine.profile.trace_profile import TraceProfile
from engine.report import window as windows
from engine.report.figures.style import GREY
from engine.report.figures.traces import range_colour
from engine.report.schedule_table import ratio_text
from engine.report.trace_window import TraceWindow, cut_trace, default_lanes, default_window
from engine.util.words import milliseconds

MAX_ROWS = 42
"""Lanes and headings that leave a figure about two thirds of a page tall."""
OTHER = "other names"

_HEADING_ROWS = 1.6
_NAMED = 9


@dataclass(frozen=True)
class Panel:
    title: str
    facts: str
    lanes: list[tuple[str, pd.DataFrame]]
    """Each row's name, and its spans' `stage`, `start_ms` and `end_ms`; for a trace, the `words` on them."""
    end_ms: float
    """Where its trace ends."""


@dataclass(frozen=True)
class Excerpt:
    panels: list[Panel]
    width_ms: float
    axis: str
    legend: dict[str, str]
    """Stage → colour."""
    note: str

    def colour(self, stage: str) -> str:
        return self.legend.get(stage, GREY)


def excerpt(profile: AnyProfile) -> Excerpt:
    """The profile must have a span."""
    if isinstance(profile, KernelProfile):
        return _of_schedules(profile)
    return _of_runs(profile) if isinstance(profile, Profile) else _of_trace(profile)


def opening_window(runs: Sequence[Run], side_lanes: bool = True) -> windows.Window:
    """The one that the app opens on."""
    first_step, width_ms = windows.default_first_step(runs), windows.default_width_ms(runs)
    return windows.cut_window(runs, first_step, width_ms, side_lanes=side_lanes)


def left_out(window: windows.Window, all_runs: int) -> str:
    shown = len(window.spans)
    runs = f"{shown} of {all_runs} runs, and " if shown < all_runs else ""
    rest = "; the rest lie outside the window" * (window.drawn_spans < window.total_spans)
    return (
        f"Shown: {runs}{window.drawn_spans:,} of {'their ' * bool(runs)}{window.total_spans:,} spans{rest}."
    )


def opening_of_trace(profile: TraceProfile, summary: TraceSummary) -> tuple[list[str], TraceWindow]:
    """The busiest lanes, and the window that the app opens on."""
    lanes = default_lanes(summary)
    return lanes, cut_trace(profile, lanes, *default_window(profile))


def trace_notes(summary: TraceSummary, lanes: Sequence[str]) -> str:
    notes = ["Inner ranges hang below outer ones."]
    notes += ["GPU work has the colour of the range that launched it."] * bool(len(summary.kernels))
    if len(lanes) < len(summary.lanes):
        notes.append(f"These are the busiest {len(lanes)} of {len(summary.lanes):,} lanes.")
    return " ".join(notes)


def _of_runs(profile: Profile) -> Excerpt:
    runs = _fitting(profile.runs)
    crowded = sum(len(windows.lanes_of(run)) for run in runs) > MAX_ROWS
    window = opening_window(runs, side_lanes=not crowded)
    panels = []
    for run, spans, pairs, end in zip(runs, window.spans, window.lanes, window.trace_ends_ms, strict=True):
        lanes = [
            (
                f"{lane} {worker}" if run.config.workers > 1 else lane,
                spans[(spans["worker"] == worker) & (spans["lane"] == lane)],
            )
            for worker, lane in pairs
        ]
        facts = f"{milliseconds(run.ms_per_step)} a step, {speedup_words(run)}"
        panels.append(Panel(run.label, facts + ", contended" * bool(run.contended), lanes, end))
    notes = [left_out(window, len(profile.runs)), *["Side lanes are hidden."] * crowded]
    notes += ["Lanes are numbered by worker."] * any(run.config.workers > 1 for run in runs)
    notes.append("Step times are untraced.")
    start = f"step {window.first_step} ended" if window.first_step else "the start"
    return Excerpt(panels, window.width_ms, f"Time since {start} (ms)", _legend(panels), " ".join(notes))


def _fitting(runs: Sequence[Run]) -> list[Run]:
    """Baselines and winners, then each other strategy's fastest run, then the rest, while there is room."""
    ranked = sorted(runs, key=lambda run: -run.speedup)
    wanted = [run for answer in headlines(runs) for run in (answer.baseline, answer.winner)]
    for run in ranked:
        wanted += [run] * all(run.strategy != other.strategy for other in wanted)
    chosen: list[Run] = []
    rows = 0.0
    for run in [run for run in dict.fromkeys([*wanted, *ranked]) if len(run.spans)]:
        rows += len(windows.lanes_of(run)) + _HEADING_ROWS
        if rows > MAX_ROWS and len(chosen) >= 2:
            break
        chosen.append(run)
    return [run for run in runs if run in chosen]


def _of_schedules(profile: KernelProfile) -> Excerpt:
    panels = []
    for run in profile.schedules:
        facts = ["cannot run" if run.train_ms is None else milliseconds(run.train_ms)]
        facts += [] if run.speedup is None else [ratio_text(run.speedup)]
        facts += ["failed its check"] * (run.correct is False)
        spans = _in_ms(run.spans, 0)
        lanes, end = ([("", spans)], spans["end_ms"].max()) if len(spans) else ([], 0)
        panels.append(Panel(run.name, ", ".join(facts), lanes, end))
    width = 1.01 * max(panel.end_ms for panel in panels)
    note = "Bars are one traced pass. The figures are medians of untraced ones."
    return Excerpt(panels, width, "Time (ms)", _legend(panels), note)


def _of_trace(profile: TraceProfile) -> Excerpt:
    summary = summarise(profile)
    lanes, window = opening_of_trace(profile, summary)
    spans = _in_ms(window.spans, round(window.start_ms * 1e6))
    spans = spans.assign(words=spans["stage"], stage=summary.labels[spans.index])
    rows = []
    for lane in lanes:
        own = spans[spans["lane"] == lane]
        rows += [("" if depth else lane, each) for depth, each in own.groupby("row")] or [(lane, own)]
    panels = [Panel(profile.name, "", rows[:MAX_ROWS], window.width_ms)]
    notes = [f"Shown: {sum(len(each) for _, each in rows[:MAX_ROWS]):,} of {len(profile.spans):,} spans."]
    notes += [f"The window has {len(rows) - MAX_ROWS:,} more rows."] * (len(rows) > MAX_ROWS)
    notes.append(trace_notes(summary, lanes))
    axis = f"Time after the first {milliseconds(window.start_ms)} (ms)" if window.start_ms else "Time (ms)"
    return Excerpt(panels, window.width_ms, axis, _legend(panels), " ".join(notes))


def _in_ms(spans: pd.DataFrame, origin_ns: int) -> pd.DataFrame:
    return spans.assign(
        start_ms=(spans["start_ns"] - origin_ns) / 1e6, end_ms=(spans["end_ns"] - origin_ns) / 1e6
    )


def _legend(panels: Sequence[Panel]) -> dict[str, str]:
    """The built-in stages, then the other names that take most time. A trace may have thousands."""
    spans = pd.concat(spans for panel in panels for _, spans in panel.lanes)
    totals = (spans["end_ms"] - spans["start_ms"]).groupby(spans["stage"]).sum().sort_values(ascending=False)
    others = [stage for stage in totals.index if stage not in SPAN_COLOURS]
    named = [*(stage for stage in ("forward", *SPAN_COLOURS) if stage in totals.index), *others[:_NAMED]]
    return {stage: range_colour(stage) for stage in named} | ({OTHER: GREY} if others[_NAMED:] else {})
