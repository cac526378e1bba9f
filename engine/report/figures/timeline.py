"""Every run's spans on one time axis: a row for each lane of each worker, a colour a stage."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.accuracy import speedup_words
from engine.analysis.window import Window, lanes_of
from engine.report.figures.style import FAINT, GREY, figure, milliseconds, text
from engine.strategies.strategy import STAGES
from engine.trace.colours import STAGE_COLOURS
from engine.trace.run import Run

_LANE_PIXELS = 15
_HEADING_ROWS = 1.7
_BAND = {"type": "rect", "layer": "below", "line_width": 0, "fillcolor": "rgba(138, 144, 153, 0.13)"}
_ACROSS = {"xref": "paper", "x0": 0, "x1": 1}
_HOVER = (
    "<b>%{meta}</b>, %{customdata[0]}<br>%{customdata[1]:.3~r} ms, from %{base:.3~f} ms"
    "%{customdata[2]}<br>%{customdata[3]}<extra></extra>"
)


def timeline_figure(runs: Sequence[Run], window: Window) -> go.Figure:
    ticks: dict[float, str] = {}
    frames, notes, shapes = [], [], []
    top = 0.0
    for run, spans, end in zip(runs, window.spans, window.trace_ends_ms, strict=True):
        rows = {pair: top + _HEADING_ROWS + 0.5 + number for number, pair in enumerate(lanes_of(run))}
        several = run.config.workers > 1
        for worker, group in groupby(rows, key=lambda pair: pair[0]):
            own = {rows[pair]: text(pair[1]) for pair in group}
            first, last = min(own), max(own)
            ticks |= own | ({first: f"<b>worker {worker}</b>  {own[first]}"} if several else {})
            if several and len(own) > 1 and worker % 2 == 0:
                shapes.append({**_BAND, **_ACROSS, "y0": first - 0.5, "y1": last + 0.5})
        about = {"run": text(run.label), "on_snapshots": run.config.on_snapshots, "several": several}
        placed = [rows[pair] for pair in zip(spans["worker"], spans["lane"], strict=True)]
        frames.append(spans.assign(row=placed, **about))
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
    return figure(
        [_bars(stage, by_stage[stage]) for stage in order],
        height=round(90 + _LANE_PIXELS * top),
        barmode="overlay",
        showlegend=True,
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


def _heading(run: Run, row: float) -> dict[str, Any]:
    facts = [f"{milliseconds(run.ms_per_step)} a step", speedup_words(run)]
    if chunks := run.config.chunks:
        facts.append(f"{chunks} chunk{'s' * (chunks > 1)}")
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
            (_steps if span.on_snapshots else _batches)(span.batch, span.batches),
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
        customdata=details,
        hovertemplate=_HOVER,
    )


def _batches(first: int, count: int) -> str:
    return f"batch {first}" if count == 1 else f"batches {first} to {first + count - 1}"


def _steps(first: int, count: int) -> str:
    """A snapshot model's step is named by its last snapshot."""
    if count == 1:
        return f"the step that ends at snapshot {first}"
    return f"the steps that end at snapshots {first} to {first + count - 1}"


def _moved(rows: int, noun: str, size: int) -> str:
    parts = [f"{count:,} {unit}" for count, unit in ((rows, noun), (size, "bytes")) if count]
    return "<br>" + ", ".join(parts) if parts else ""
