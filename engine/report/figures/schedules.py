"""A kernel profile's schedules, a row each: their passes on one time axis, and any one figure as bars."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import pandas as pd

from engine.analysis.graph.attention_bytes import bandwidth_share
from engine.instrument.colours import SPAN_COLOURS
from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import BASELINE, ScheduleRun
from engine.report.figures import draw
from engine.report.figures.style import BLUE, GREY, VIOLET, text
from engine.report.schedule_table import on_its_device, percent_text, ratio_text
from engine.report.view import Panel, Window
from engine.util.words import byte_size, milliseconds

_COLOURS = {"unfused": GREY, "node": "#B8892B", "smmf": "#0A9184", "pmf": "#C364C5", "split": BLUE}


def schedule_colour(run: ScheduleRun) -> str:
    return _COLOURS.get(run.name, VIOLET)


def passes_window(profile: KernelProfile) -> Window:
    """A panel for each schedule, with one row if it ran. It is as long as the median that is quoted."""
    panels = []
    for run in on_its_device(profile):
        spans = _median_pass(run)
        panels.append(Panel(run.name, [(0, "")] * (len(spans) > 0), spans, max(spans["end_ms"], default=0)))
    width = 1.01 * (max(panel.end_ms for panel in panels) or 1)
    return Window(panels, width, sum(len(panel.spans) for panel in panels))


def _median_pass(run: ScheduleRun) -> pd.DataFrame:
    """Forward is also timed alone, and backward is the rest."""
    whole = run.train_ms or 0.0
    turn = min(run.forward_ms or 0.0, whole)
    parts = {"stage": ["forward", "backward"], "start_ms": [0.0, turn], "end_ms": [turn, whole]}
    return pd.DataFrame(parts).assign(row=0).head(2 if whole else 0)


def passes_figure(profile: KernelProfile, until_ms: float | None = None) -> draw.Chart:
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
    notes = [" · ".join(time_facts(run)) for run in on_its_device(profile)]
    axis = {
        "title_text": "Median time for one pass of the layer (ms)",
        "range": [0, until_ms or window.width_ms],
    }
    made = _by_schedule(
        spans[["schedule", "stage", "start_ms", "end_ms"]], traces, profile, notes, draw.SHORTER, 20
    )
    return made.update_layout(barmode="overlay", showlegend=True, xaxis=axis)


def speedup_bars(profile: KernelProfile) -> draw.Chart | None:
    return _bars(profile, attrgetter("speedup"), ratio_text, f"Speedup over {BASELINE} (×)", draw.LONGER)


def bandwidth_figure(profile: KernelProfile) -> draw.Chart | None:
    share = partial(bandwidth_share, profile)
    return _bars(profile, share, percent_text, "Bandwidth (% of the limit)", draw.LONGER, 0.01)


def memory_figure(profile: KernelProfile) -> draw.Chart | None:
    return _bars(profile, attrgetter("peak_bytes"), byte_size, "Peak memory (MB)", draw.SHORTER, 1e6)


def _bars(
    profile: KernelProfile,
    read: Callable[[ScheduleRun], float | None],
    show: Callable[[float], str],
    title: str,
    reading: str,
    unit: float = 1,
) -> draw.Chart | None:
    """A figure, in multiples of `unit`. A schedule that lacks it has no bar; `None` if all do."""
    runs = on_its_device(profile)
    known = pd.Series(list(map(read, runs)), dtype=float).dropna()
    if known.empty:
        return None
    table = pd.DataFrame({"schedule": [run.name for run in runs]}).assign(**{title: known / unit})
    hovers = [f"<b>{text(runs[row].name)}</b>: {show(value)}" for row, value in known.items()]
    bars = draw.row_bars(known / unit, [schedule_colour(runs[row]) for row in known.index], hovertext=hovers)
    notes = [show(known[row]) if row in known else "–" for row in table.index]
    made = _by_schedule(table, [bars], profile, notes, reading)
    return made.update_xaxes(title_text=title, rangemode="tozero")


def time_facts(run: ScheduleRun) -> list[str]:
    facts = [] if run.train_ms is None else [milliseconds(run.train_ms)]
    if (gain := run.speedup) is not None and run.name != BASELINE:
        facts.append(f"{ratio_text(gain)} as fast" if gain >= 1 else f"takes {ratio_text(1 / gain)} as long")
    return facts + ["failed its check"] * (run.correct is False)


def _by_schedule(
    table: pd.DataFrame,
    traces: Sequence[Any],
    profile: KernelProfile,
    words: list[str],
    reading: str,
    extra_pixels: int = 0,
) -> draw.Chart:
    runs = on_its_device(profile)
    notes = [
        draw.note(words[row], 1, row, xshift=4)
        if run.reason is None
        else draw.note("cannot run", 0, row, xshift=4, font={"color": GREY})
        for row, run in enumerate(runs)
    ]
    names = [run.name + " (PyTorch)" * (run.name == BASELINE) for run in runs]
    margin = 20 + 7 * max(len(each["text"]) for each in notes)
    return draw.row_chart(table, traces, names, extra_pixels, reading, annotations=notes, margin_r=margin)
