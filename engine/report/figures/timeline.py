"""Every run's spans on one time axis: a row for each lane of each worker, a colour a stage."""

import textwrap
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.compare.headline import Headline
from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import batch_words
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw, timeline_speeds
from engine.report.figures.style import BLUE, FAINT, GREY, stage_hover, stage_key, text
from engine.report.figures.timeline_marks import (
    bar_id,
    fade_side_lanes,
    idle_bars,
    idle_notes,
    idle_spans,
    path_line,
    span_of,
)
from engine.report.glossary import describe_strategy
from engine.report.view import Panel, Window
from engine.strategies.strategy import STAGES
from engine.util.words import milliseconds, pluralise

_LANE_PIXELS, _CROWDED_PIXELS, _ROOMY_LANES = 18, 14, 14
_HEADING_ROWS = 1.55
_HEADING_LETTERS = 165  # that fit across a laptop's page
_LABEL_SHARE, _WORKER_LABEL_SHARE = 0.075, 0.14  # of the width, for the lanes' names beside the speedups
_READING = (
    "More steps in the same time is better. Idle time costs speed on the compute lane, not on the others"
)
_BAND = {"type": "rect", "layer": "below", "line_width": 0, "fillcolor": "rgba(138, 144, 153, 0.13)"}
_COLUMNS = ["run", "worker", "lane", "stage", "batch", "batches", "start_ms", "end_ms", "rows", "bytes"]
_HOVER = (
    ", %{customdata[0]}<br>%{customdata[1]:.3~r} ms, from %{base:.3~f} ms%{customdata[2]}<br>%{customdata[3]}"
)


def timeline_figure(
    runs: Sequence[Run],
    window: Window,
    answers: Sequence[Headline] = (),
    *,
    gaps: bool = False,
    path: bool = False,
) -> draw.Chart:
    """With the profile's `answers`, each run's speedup is drawn beside it.

    `gaps` draws each idle gap with its cause, and `path` marks the critical path.
    """
    labels: dict[float, str] = {}
    frames, idle, notes, shapes, tops = [], [], [], [], []
    top = 0.0
    for shown, (run, panel) in enumerate(zip(runs, window.panels, strict=True)):
        top += _HEADING_ROWS
        tops.append(top)
        several = run.config.workers > 1
        lane_labels, bands = _label_lanes(panel, top, several)
        labels |= lane_labels
        about = {
            "run": run.label,
            "shown": shown,
            "on_snapshots": run.config.on_snapshots,
            "several": several,
        }
        frames.append(panel.spans.assign(y=top + 0.5 + panel.spans["row"], **about))
        if path and panel.lanes:
            frames[-1]["critical"] = panel.spans.index.isin(critical_path(run_timeline(run)).spans)
        if gaps and panel.lanes:
            idle += idle_spans(run, panel, window.width_ms, shown, top)
            notes += idle_notes(panel, window.width_ms, top)
        notes.append(draw.note(_heading(run, bool(answers)), 0, top, yanchor="bottom", font_size=12))
        if panel.end_ms < 0.92 * window.width_ms:  # and there is room to say so
            style = {"xref": "x", "xshift": 4, "font": {"size": 11, "color": GREY}}
            notes.append(draw.note("end of the trace", panel.end_ms, top + len(panel.lanes) / 2, **style))
        top += max(len(panel.lanes), timeline_speeds.ROWS * bool(answers)) + 0.3
        shapes += [*bands, draw.rule(FAINT, **draw.ACROSS, y0=top, y1=top)]

    spans = pd.concat(frames)
    by_stage = dict(list(spans.groupby("stage")))
    bars = [
        _bars(stage, by_stage[stage]) for stage in dict.fromkeys([*STAGES, *by_stage]) if stage in by_stage
    ]
    between, within = idle_bars(idle)
    title = {"text": window.axis_title("the first step began"), "font_size": 13, "standoff": 2}
    made = draw.chart(
        pd.concat([spans, pd.DataFrame(idle)]).filter([*_COLUMNS, "critical", "cause"]),
        [*between, *bars, *within, *([path_line(runs, window, tops)] if path else [])],
        round(100 + top * (_LANE_PIXELS if len(labels) <= _ROOMY_LANES else _CROWDED_PIXELS)),
        _READING,
        barmode="overlay",
        showlegend=True,
        legend_font_size=11,
        dragmode="zoom",
        annotations=notes,
        shapes=shapes,
        # The axis is at the top, where it is seen without scrolling past every run.
        margin={"t": 88, "r": 62 if gaps else 12},
        xaxis={"title": title, "range": [0, window.width_ms], "showgrid": True, "side": "top"},
        yaxis={**draw.row_axis(labels, top + 0.1), "tickfont_size": 11},
    )
    if answers:
        room = _WORKER_LABEL_SHARE if any(run.config.workers > 1 for run in runs) else _LABEL_SHARE
        made.update_xaxes(domain=[timeline_speeds.SHARE + room, 1])
        timeline_speeds.add_speeds(made, runs, window, answers, tops)
    fade_side_lanes(made, window.panels, tops)
    return made


def batch_figure(run: Run, window: Window, followed: Collection[int], chosen: int) -> draw.Chart:
    """One run's timeline, in which the `followed` spans stand out and the `chosen` one is ringed."""
    made = timeline_figure([run], window, gaps=True)
    for bars in made.select_traces(lambda trace: trace.meta in run.definition.lanes):
        positions = [span_of(name)[1] for name in bars.ids]
        bars.marker.opacity = [1 if position in followed else 0.22 for position in positions]
        if chosen in positions:
            start, length, row = (values[positions.index(chosen)] for values in (bars.base, bars.x, bars.y))
            ring = {"x0": start, "x1": start + length, "y0": row - 0.55, "y1": row + 0.55}
            made.add_shape(type="rect", line={"color": BLUE, "width": 2}, **ring)
    title = f"Time (ms), from {window.start_ms:,.3f} ms into the timeline"
    return made.update_layout(xaxis_title_text=title)


def _label_lanes(panel: Panel, top: float, several: bool) -> tuple[dict[float, str], list[dict[str, Any]]]:
    """Each row's name, and a band behind every other worker's rows."""
    labels: dict[float, str] = {}
    bands = []
    for worker, group in groupby(enumerate(panel.lanes), key=lambda row: row[1][0]):
        own = {top + 0.5 + row: text(lane) for row, (_, lane) in group}
        first, last = min(own), max(own)
        labels |= own | ({first: f"<b>worker {worker}</b>  {own[first]}"} if several else {})
        if several and len(own) > 1 and worker % 2 == 0:
            bands.append({**_BAND, **draw.ACROSS, "xref": "x domain", "y0": first - 0.5, "y1": last + 0.5})
    return labels, bands


def _heading(run: Run, speed_is_drawn: bool) -> str:
    facts = [] if speed_is_drawn else [f"{milliseconds(run.ms_per_step)} a step, {speedup_words(run)}."]
    if run.definition.uses_depth:
        one, many = ("step", "steps") if run.config.on_snapshots else ("batch", "batches")
        facts.append(f"Depth {run.depth}: works {run.depth} {one if run.depth == 1 else many} ahead.")
    if chunks := run.config.chunks:
        facts.append(f"In {pluralise(chunks, 'chunk')}.")
    if run.contended:
        facts.append("Another program was using the GPU.")
    facts.append(describe_strategy(run.definition, run.config.on_snapshots))
    words = textwrap.shorten(
        " ".join(facts), max(_HEADING_LETTERS - len(run.label) * 4 // 3, 60), placeholder="…"
    )
    return f"<span style='font-size:14px'><b>{text(run.label)}</b></span>   {text(words)}"


def _bars(stage: str, spans: pd.DataFrame) -> go.Bar:
    on_snapshots = spans["on_snapshots"].all()
    details = [
        (
            batch_words(span.batch, span.batches, span.on_snapshots),
            span.end_ms - span.start_ms,
            _moved(span.rows, "nodes" if span.on_snapshots else "rows", span.bytes),
            f"worker {span.worker} of " * span.several + text(span.run),
        )
        for span in spans.itertuples()
    ]
    return draw.span_bars(
        spans,
        STAGE_COLOURS.get(stage, GREY),
        name=stage_key(stage, on_snapshots),
        meta=text(stage),
        unselected={"marker": {"opacity": 0.7}},
        ids=list(map(bar_id, spans["shown"], spans.index)),
        customdata=details,
        hovertemplate=stage_hover(stage, on_snapshots, _HOVER),
    )


def _moved(rows: int, noun: str, size: int) -> str:
    parts = [f"{count:,} {unit}" for count, unit in ((rows, noun), (size, "bytes")) if count]
    return "<br>" + ", ".join(parts) if parts else ""
