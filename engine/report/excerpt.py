"""The part of any profile's timelines that a printed figure holds, and words for what it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.compare.headline import headlines
from engine.analysis.trace.summary import TraceSummary, summarise
from engine.instrument.colours import SPAN_COLOURS
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.run import Run
from engine.profile.trace_profile import TraceProfile
from engine.report import trace_window
from engine.report.figures.schedules import passes_window, time_facts
from engine.report.figures.style import GREY
from engine.report.figures.traces import range_colour
from engine.report.schedule_table import on_its_device
from engine.report.view import Window
from engine.report.window import lanes_of, opening_window
from engine.util.words import milliseconds

MAX_ROWS = 42
"""Lanes and headings that leave a figure about two thirds of a page tall."""
OTHER = "other names"

_HEADING_ROWS = 1.6
_NAMED = 9


@dataclass(frozen=True)
class Excerpt:
    window: Window
    """A trace's spans have the `stage` that colours them, and the `words` on them."""
    facts: list[str]
    """For each panel's heading."""
    axis: str
    note: str


def excerpt(profile: AnyProfile) -> Excerpt:
    """The profile must have a span."""
    if isinstance(profile, KernelProfile):
        return _of_schedules(profile)
    if isinstance(profile, TraceProfile):
        return _of_trace(profile)
    assert isinstance(profile, Profile)
    return _of_runs(profile)


def left_out(window: Window, all_runs: int) -> str:
    shown = len(window.panels)
    runs = f"{shown} of {all_runs} runs, and " if shown < all_runs else ""
    rest = "; the rest lie outside the window" * (window.drawn_spans < window.total_spans)
    return (
        f"Shown: {runs}{window.drawn_spans:,} of {'their ' * bool(runs)}{window.total_spans:,} spans{rest}."
    )


def trace_notes(summary: TraceSummary, window: Window) -> str:
    lanes = window.panels[0].lane_names
    notes = ["Inner ranges hang below outer ones."]
    notes += ["GPU work has the colour of the range that launched it."] * bool(len(summary.kernels))
    if len(lanes) < len(summary.lanes):
        notes.append(f"These are the busiest {len(lanes)} of {len(summary.lanes):,} lanes.")
    return " ".join(notes)


def _of_runs(profile: Profile) -> Excerpt:
    runs = _choose_runs(profile.runs)
    crowded = sum(len(lanes_of(run)) for run in runs) > MAX_ROWS
    window = opening_window(runs, side_lanes=not crowded)
    facts = [
        f"{milliseconds(run.ms_per_step)} a step, {speedup_words(run)}" + ", contended" * bool(run.contended)
        for run in runs
    ]
    notes = [left_out(window, len(profile.runs)), *["Side lanes are hidden."] * crowded]
    notes += ["Lanes are numbered by worker."] * any(run.config.workers > 1 for run in runs)
    notes.append("Step times are untraced.")
    return Excerpt(window, facts, window.axis_title("the start"), " ".join(notes))


def _choose_runs(runs: Sequence[Run]) -> list[Run]:
    """Baselines and winners, then each other strategy's fastest run, then the rest, while there is room."""
    ranked = sorted(runs, key=lambda run: -run.speedup)
    wanted = [run for answer in headlines(runs) for run in (answer.baseline, answer.winner)]
    for run in ranked:
        wanted += [run] * all(run.strategy != other.strategy for other in wanted)
    chosen: list[Run] = []
    rows = 0.0
    for run in [run for run in dict.fromkeys([*wanted, *ranked]) if len(run.spans)]:
        rows += len(lanes_of(run)) + _HEADING_ROWS
        if rows > MAX_ROWS and len(chosen) >= 2:
            break
        chosen.append(run)
    return [run for run in runs if run in chosen]


def _of_schedules(profile: KernelProfile) -> Excerpt:
    runs = on_its_device(profile)
    facts = [", ".join(["cannot run"] * (run.train_ms is None) + time_facts(run)) for run in runs]
    note = "Bars and figures are medians of the timed repeats."
    return Excerpt(passes_window(profile), facts, "Time (ms)", note)


def _of_trace(profile: TraceProfile) -> Excerpt:
    summary = summarise(profile)
    window = trace_window.opening_window(profile, summary)
    (panel,) = window.panels
    spans = panel.spans[panel.spans["row"] < MAX_ROWS]
    spans = spans.assign(words=spans["stage"], stage=summary.labels[spans.index])
    notes = [f"Shown: {len(spans):,} of {window.total_spans:,} spans."]
    notes += [f"The window has {len(panel.lanes) - MAX_ROWS:,} more rows."] * (len(panel.lanes) > MAX_ROWS)
    notes.append(trace_notes(summary, window))
    axis = f"Time after the first {milliseconds(window.start_ms)} (ms)" if window.start_ms else "Time (ms)"
    fitting = replace(panel, lanes=panel.lanes[:MAX_ROWS], spans=spans)
    return Excerpt(replace(window, panels=[fitting]), [""], axis, " ".join(notes))


def legend(window: Window) -> dict[str, str]:
    """Colours of the built-in stages, then of the other names that take most time. A trace has thousands."""
    spans = pd.concat(panel.spans for panel in window.panels)
    totals = (spans["end_ms"] - spans["start_ms"]).groupby(spans["stage"]).sum().sort_values(ascending=False)
    others = [stage for stage in totals.index if stage not in SPAN_COLOURS]
    named = [*(stage for stage in ("forward", *SPAN_COLOURS) if stage in totals.index), *others[:_NAMED]]
    return {stage: range_colour(stage) for stage in named} | ({OTHER: GREY} if others[_NAMED:] else {})
