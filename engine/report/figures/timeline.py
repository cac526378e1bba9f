"""Every run's spans on one time axis: a row for each lane of each worker, a colour a stage."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.accuracy import speedup_words
from engine.analysis.timeline.phrases import batch_words
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import BLUE, FAINT, GREY, figure, text
from engine.report.figures.timeline_marks import Rows, bar_id, idle_bars, path_lines, span_of
from engine.report.window import Window
from engine.strategies.strategy import STAGES
from engine.util.words import milliseconds, pluralise

_LANE_PIXELS = 15
_HEADING_ROWS = 1.7
_BAND = {"type": "rect", "layer": "below", "line_width": 0, "fillcolor": "rgba(138, 144, 153, 0.13)"}
_ACROSS = {"xref": "paper", "x0": 0, "x1": 1}
_HOVER = (
    "<b>%{meta}</b>, %{customdata[0]}<br>%{customdata[1]:.3~r} ms, from %{base:.3~f} ms"
    "%{customdata[2]}<br>%{customdata[3]}<extra></extra>"
)


def timeline_figure(
    runs: Sequence[Run], window: Window, *, gaps: bool = False, path: bool = False
) -> go.Figure:
    """`gaps` draws each idle gap with its cause, and `path` marks the critical path."""
    ticks: dict[float, str] = {}
    frames, notes, shapes = [], [], []
    placements: list[Rows] = []
    top = 0.0
    for run, spans, lanes, end in zip(runs, window.spans, window.lanes, window.trace_ends_ms, strict=True):
        rows = {pair: top + _HEADING_ROWS + 0.5 + number for number, pair in enumerate(lanes)}
        placements.append(rows)
        several = run.config.workers > 1
        for worker, group in groupby(rows, key=lambda pair: pair[0]):
            own = {rows[pair]: text(pair[1]) for pair in group}
            first, last = min(own), max(own)
            ticks |= own | ({first: f"<b>worker {worker}</b>  {own[first]}"} if several else {})
            if several and len(own) > 1 and worker % 2 == 0:
                shapes.append({**_BAND, **_ACROSS, "y0": first - 0.5, "y1": last + 0.5})
        about = {"run": text(run.label), "on_snapshots": run.config.on_snapshots, "several": several}
        placed = [rows[pair] for pair in zip(spans["worker"], spans["lane"], strict=True)]
        frames.append(spans.assign(row=placed, shown=len(placements) - 1, **about))
        notes.append(_heading(run, top + _HEADING_ROWS))
        if end < 0.92 * window.width_ms:  # and there is room to say so
            middle = top + _HEADING_ROWS + len(rows) / 2
            notes.append(
                {
                    "text": "end of the trace",
                    "x": end,
                    "xanchor": "left",
                    "xshift": 4,
                    "y": middle,
                    "showarrow": False,
                    "font": {"size": 11, "color": GREY},
                }
            )
        top += _HEADING_ROWS + len(rows) + 0.3
        shapes.append({"type": "line", **_ACROSS, "y0": top, "y1": top, "line": {"color": FAINT, "width": 1}})

    by_stage = dict(list(pd.concat(frames).groupby("stage")))
    order = [stage for stage in dict.fromkeys([*STAGES, *by_stage]) if stage in by_stage]
    start = "the start of the traced pass" if window.first_step == 0 else f"step {window.first_step} ended"
    between, within = idle_bars(runs, window, placements) if gaps else ([], [])
    marks = path_lines(runs, window, placements) if path else []
    return figure(
        [*between, *(_bars(stage, by_stage[stage]) for stage in order), *within, *marks],
        height=round(90 + _LANE_PIXELS * top),
        barmode="overlay",
        showlegend=True,
        dragmode="zoom",
        annotations=notes,
        shapes=shapes,
        # The axis is at the top, where it is seen without scrolling past every run.
        margin_t=72,
        xaxis={
            "title_text": f"Time since {start} (ms)",
            "range": [0, window.width_ms],
            "showgrid": True,
            "side": "top",
        },
        yaxis={
            "tickvals": list(ticks),
            "ticktext": list(ticks.values()),
            "tickfont_size": 11,
            "range": [top + 0.1, 0],
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        },
    )


def batch_figure(run: Run, window: Window, followed: Collection[int], chosen: int) -> go.Figure:
    """One run's timeline, in which the `followed` spans stand out and the `chosen` one is ringed."""
    chart = timeline_figure([run], window, gaps=True)
    for bars in chart.select_traces(lambda trace: trace.name in run.definition.lanes):
        positions = [span_of(name)[1] for name in bars.ids]
        bars.marker.opacity = [1 if position in followed else 0.22 for position in positions]
        if chosen in positions:
            start, length, row = (values[positions.index(chosen)] for values in (bars.base, bars.x, bars.y))
            ring = {"x0": start, "x1": start + length, "y0": row - 0.55, "y1": row + 0.55}
            chart.add_shape(type="rect", line={"color": BLUE, "width": 2}, **ring)
    origin = window.origins_ns[0] / 1e6
    return chart.update_layout(xaxis_title_text=f"Time (ms), from {origin:,.3f} ms into the traced pass")


def _heading(run: Run, row: float) -> dict[str, Any]:
    facts = [f"{milliseconds(run.ms_per_step)} a step", speedup_words(run)]
    if chunks := run.config.chunks:
        facts.append(pluralise(chunks, "chunk"))
    if run.tracing_overhead is not None:
        facts.append(f"tracing overhead {run.tracing_overhead:+z.0%}")
    if run.contended:
        facts.append("<b>contended</b>")
    return {
        "text": f"<b>{text(run.label)}</b>   {' · '.join(facts)}",
        "xref": "paper",
        "x": 0,
        "xanchor": "left",
        "y": row,
        "yanchor": "bottom",
        "showarrow": False,
        "font": {"size": 12},
    }


def _bars(stage: str, spans: pd.DataFrame) -> go.Bar:
    details = [
        (
            batch_words(span.batch, span.batches, span.on_snapshots),
            span.end_ms - span.start_ms,
            _moved(span.rows, "nodes" if span.on_snapshots else "rows", span.bytes),
            f"worker {span.worker} of {span.run}" if span.several else span.run,
        )
        for span in spans.itertuples()
    ]
    return go.Bar(
        name=text(stage),
        meta=text(stage),
        orientation="h",
        base=spans["start_ms"].to_numpy(),
        x=(spans["end_ms"] - spans["start_ms"]).to_numpy(),
        y=spans["row"].to_numpy(),
        width=0.84,
        # The outline keeps a span that is narrower than a pixel in sight.
        marker={"color": (colour := STAGE_COLOURS.get(stage, GREY)), "line": {"color": colour, "width": 0.5}},
        unselected={"marker": {"opacity": 0.7}},
        ids=list(map(bar_id, spans["shown"], spans.index)),
        customdata=details,
        hovertemplate=_HOVER,
    )


def _moved(rows: int, noun: str, size: int) -> str:
    parts = [f"{count:,} {unit}" for count, unit in ((rows, noun), (size, "bytes")) if count]
    return "<br>" + ", ".join(parts) if parts else ""
