"""A kernel profile's schedules, a row each: their passes on one time axis, and any one figure as bars."""

from collections.abc import Callable, Sequence
from typing import Any

import plotly.graph_objects as go

from engine.instrument.colours import SPAN_COLOURS
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import ScheduleRun
from engine.report.figures.style import BLUE, GREY, VIOLET, figure_by_row, text
from engine.report.schedule_table import ratio_text
from engine.util.words import milliseconds

_COLOURS = {"unfused": GREY, "node": "#B8892B", "smmf": "#0A9184", "pmf": "#C364C5", "split": BLUE}


def schedule_colour(run: ScheduleRun) -> str:
    return _COLOURS.get(run.name, VIOLET)


def passes_figure(profile: KernelProfile, until_ms: float | None = None) -> go.Figure:
    """The bars are the traced spans. The labels give the untraced times, which are the ones to quote."""
    spans = [(row, span) for row, run in enumerate(profile.schedules) for span in run.spans.itertuples()]
    traces = []
    for stage in dict.fromkeys(span.stage for _, span in spans):
        rows = [(row, span.start_ns / 1e6, span.end_ns / 1e6) for row, span in spans if span.stage == stage]
        traces.append(
            go.Bar(
                name=text(stage),
                orientation="h",
                y=[row for row, _, _ in rows],
                base=[start for _, start, _ in rows],
                x=[end - start for _, start, end in rows],
                width=0.7,
                marker={"color": SPAN_COLOURS.get(stage, GREY), "line_width": 0},
                hovertext=[
                    f"<b>{text(profile.schedules[row].name)}</b>, {text(stage)}: {milliseconds(end - start)}"
                    for row, start, end in rows
                ],
                hoverinfo="text",
            )
        )
    end_ms = until_ms or 1.01 * max((span.end_ns / 1e6 for _, span in spans), default=1)
    axis = {"title_text": "Time (ms)", "range": [0, end_ms]}
    return _by_schedule(traces, profile, _time_label, 30, barmode="overlay", showlegend=True, xaxis=axis)


def bars_figure(
    profile: KernelProfile, field: str, show: Callable[[float], str], title: str, unit: float = 1
) -> go.Figure:
    """A field of `ScheduleRun`, in multiples of `unit`. A schedule that lacks it has no bar."""
    runs = profile.schedules
    known = {row: value for row, run in enumerate(runs) if (value := getattr(run, field)) is not None}
    bars = go.Bar(
        orientation="h",
        y=list(known),
        x=[value / unit for value in known.values()],
        width=0.7,
        marker={"color": [schedule_colour(runs[row]) for row in known], "line_width": 0},
        hovertext=[f"<b>{text(runs[row].name)}</b>: {show(value)}" for row, value in known.items()],
        hoverinfo="text",
    )

    def label(run: ScheduleRun) -> str:
        return "–" if (value := getattr(run, field)) is None else show(value)

    return _by_schedule([bars], profile, label, 0, xaxis={"title_text": title, "rangemode": "tozero"})


def _time_label(run: ScheduleRun) -> str:
    parts = [] if run.train_ms is None else [milliseconds(run.train_ms)]
    parts += [] if run.speedup is None else [ratio_text(run.speedup)]
    return " · ".join(parts + ["failed its check"] * (run.correct is False))


def _by_schedule(
    traces: Sequence[Any],
    profile: KernelProfile,
    label: Callable[[ScheduleRun], str],
    legend_pixels: int,
    **layout: Any,
) -> go.Figure:
    notes: list[dict[str, Any]] = []
    for row, run in enumerate(profile.schedules):
        place = {"xref": "paper", "xanchor": "left", "y": row, "showarrow": False}
        if run.reason is None:
            notes.append({"text": label(run), "x": 1, "xshift": 4, **place})
        else:
            notes.append({"text": "cannot run", "x": 0, "xshift": 4, "font": {"color": GREY}, **place})
    names = [run.name + " (auto)" * (run.name == profile.chosen) for run in profile.schedules]
    margin = 20 + 7 * max(len(note["text"]) for note in notes)
    return figure_by_row(traces, names, legend_pixels, annotations=notes, margin_r=margin, **layout)
