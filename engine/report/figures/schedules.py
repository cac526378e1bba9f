"""A kernel profile's schedules, a row each: their passes on one time axis, and any one figure as bars."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from engine.instrument.colours import SPAN_COLOURS
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import ScheduleRun
from engine.report.figures import draw
from engine.report.figures.style import BLUE, GREY, VIOLET, text
from engine.report.schedule_table import ratio_text
from engine.report.view import Panel, Window, in_ms
from engine.util.words import milliseconds

_COLOURS = {"unfused": GREY, "node": "#B8892B", "smmf": "#0A9184", "pmf": "#C364C5", "split": BLUE}


def schedule_colour(run: ScheduleRun) -> str:
    return _COLOURS.get(run.name, VIOLET)


def passes_window(profile: KernelProfile) -> Window:
    """A panel for each schedule, with one row if it ran."""
    panels = []
    for run in profile.schedules:
        spans = in_ms(run.spans).assign(row=0)
        panels.append(Panel(run.name, [(0, "")] * (len(spans) > 0), spans, max(spans["end_ms"], default=0)))
    width = 1.01 * (max(panel.end_ms for panel in panels) or 1)
    return Window(panels, width, sum(len(panel.spans) for panel in panels))


def passes_figure(profile: KernelProfile, until_ms: float | None = None) -> draw.Chart:
    """The bars are the traced spans. The labels give the untraced times, which are the ones to quote."""
    window = passes_window(profile)
    spans = pd.concat(panel.spans.assign(schedule=panel.title, y=y) for y, panel in enumerate(window.panels))
    spans["hover"] = [
        f"<b>{text(span.schedule)}</b>, {text(span.stage)}: {milliseconds(span.end_ms - span.start_ms)}"
        for span in spans.itertuples()
    ]
    traces = [
        draw.span_bars(
            own, SPAN_COLOURS.get(stage, GREY), 0.7, name=text(stage), hovertext=list(own["hover"])
        )
        for stage, own in spans.groupby("stage", sort=False)
    ]
    notes = [" · ".join(time_facts(run)) for run in profile.schedules]
    axis = {"title_text": "Time (ms)", "range": [0, until_ms or window.width_ms]}
    made = _by_schedule(spans[["schedule", "stage", "start_ms", "end_ms"]], traces, profile, notes, 30)
    return made.update_layout(barmode="overlay", showlegend=True, xaxis=axis)


def bars_figure(
    profile: KernelProfile, field: str, show: Callable[[float], str], title: str, unit: float = 1
) -> draw.Chart:
    """A field of `ScheduleRun`, in multiples of `unit`. A schedule that lacks it has no bar."""
    runs = profile.schedules
    known = pd.Series([getattr(run, field) for run in runs], dtype=float).dropna()
    table = pd.DataFrame({"schedule": [run.name for run in runs]}).assign(**{title: known / unit})
    hovers = [f"<b>{text(runs[row].name)}</b>: {show(value)}" for row, value in known.items()]
    bars = draw.row_bars(known / unit, [schedule_colour(runs[row]) for row in known.index], hovertext=hovers)
    notes = [show(known[row]) if row in known else "–" for row in table.index]
    return _by_schedule(table, [bars], profile, notes).update_xaxes(title_text=title, rangemode="tozero")


def time_facts(run: ScheduleRun) -> list[str]:
    facts = [] if run.train_ms is None else [milliseconds(run.train_ms)]
    facts += [] if run.speedup is None else [ratio_text(run.speedup)]
    return facts + ["failed its check"] * (run.correct is False)


def _by_schedule(
    table: pd.DataFrame,
    traces: Sequence[Any],
    profile: KernelProfile,
    words: list[str],
    extra_pixels: int = 0,
) -> draw.Chart:
    notes = [
        draw.note(words[row], 1, row, xshift=4)
        if run.reason is None
        else draw.note("cannot run", 0, row, xshift=4, font={"color": GREY})
        for row, run in enumerate(profile.schedules)
    ]
    names = [run.name + " (auto)" * (run.name == profile.chosen) for run in profile.schedules]
    margin = 20 + 7 * max(len(each["text"]) for each in notes)
    return draw.row_chart(table, traces, names, extra_pixels, annotations=notes, margin_r=margin)
