"""Every span of a trace as it was recorded, and the overview of its lanes."""

from collections import Counter

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.trace.summary import NO_RANGE, TraceSummary
from engine.instrument.colours import span_colour
from engine.profile.trace_profile import WORK_KINDS
from engine.report.figures import draw
from engine.report.figures.style import BLUE, FAINT, GREY, LETTERS_ACROSS, RED, shorten
from engine.report.view import Window, in_ms
from engine.util.words import byte_size

_ROW_PIXELS, LEGEND_NAMES = 22, 12
_COLUMNS = ["lane", "stage", "kind", "range", "by_time", "batch", "bytes", "start_ms", "end_ms"]
_OUTLINE = "rgba(90, 95, 102, 0.6)"
_TIME = "Time since the trace began (ms)"


def range_colour(name: str) -> str:
    return GREY if name == NO_RANGE else span_colour(name)


def trace_timeline(window: Window, summary: TraceSummary) -> draw.Chart:
    """Inner ranges hang below outer ones, and GPU work has the colour of the range that launched it."""
    (panel,) = window.panels
    heights = pd.Series(Counter(lane for _, lane in panel.lanes)) + 0.4
    above = 0.4 * heights.index.get_indexer(panel.spans["lane"])
    spans = in_ms(panel.spans)
    spans = spans.assign(y=above + spans["row"] + 0.7, range=summary.labels[spans.index])
    under = spans["range"]
    named = under.where(under.isin(under.value_counts().index[:LEGEND_NAMES]), "")
    colours = under.map({name: range_colour(name) for name in under.unique()})
    labels = {top + 0.7: shorten(lane, 44) for lane, top in (heights.cumsum() - heights).items()}
    return draw.chart(
        spans[_COLUMNS],
        [
            _bars(name, colour, own, window)
            for (name, colour), own in spans.groupby([named, colours], sort=False)
        ],
        round(95 + _ROW_PIXELS * heights.sum()),
        "Shorter bars are better; a gap is idle time, or time that no range marks",
        showlegend=True,
        barmode="overlay",
        shapes=[draw.rule(FAINT, **draw.ACROSS, y0=y, y1=y) for y in heights.cumsum()],
        xaxis={"title_text": _TIME, "range": _ends(window), "showgrid": True, "exponentformat": "none"},
        yaxis={**draw.row_axis(labels, heights.sum() + 0.1), "tickfont_size": 11},
    )


def overview_figure(shares: pd.DataFrame, window: Window) -> draw.Chart:
    percents = 100 * shares.loc[window.panels[0].lane_names].rename_axis(index="lane", columns="middle_ms")
    heat = go.Heatmap(
        z=percents.to_numpy(),
        x=percents.columns.to_numpy(),
        zmin=0,
        zmax=100,
        colorscale=[[0, "rgba(138, 144, 153, 0.1)"], [0.001, "rgba(47, 134, 209, 0.25)"], [1, BLUE]],
        showscale=False,
        ygap=2,
        hovertemplate="in use for %{z:.3~r}% of the time around %{x:,.4~r} ms<extra></extra>",
    )
    end = shares.columns[0] + shares.columns[-1]
    first, last = (min(ms, end) for ms in _ends(window))
    box = {"type": "rect", "x0": first, "x1": last, "yref": "paper", "y0": 0, "y1": 1, "line_color": RED}
    labels = {row: shorten(lane, 44) for row, lane in enumerate(percents.index)}
    return draw.chart(
        percents.stack().reset_index(name="percent_in_use"),
        [heat],
        70 + 16 * len(labels),
        "A stronger blue is busier, which is good for a GPU",
        shapes=[box],
        xaxis={"title_text": _TIME, "range": [0, end], "fixedrange": True, "exponentformat": "none"},
        yaxis={**draw.row_axis(labels, len(labels) - 0.5, -0.5), "tickfont_size": 11},
    )


def _ends(window: Window) -> list[float]:
    return [window.start_ms, window.start_ms + window.width_ms]


def _bars(entry: str, colour: str, spans: pd.DataFrame, window: Window) -> go.Bar:
    start, end = spans["start_ms"], spans["end_ms"]
    room = (end.clip(*_ends(window)) - start.clip(*_ends(window))) / window.width_ms * LETTERS_ACROSS
    # A grey outline parts wide spans. One of its own colour keeps a span narrower than a pixel in sight.
    outline = {"color": (room > 1).to_numpy(float), "colorscale": [colour, _OUTLINE], "cmin": 0, "cmax": 1}
    return draw.span_bars(
        spans,
        colour,
        0.88,
        name=shorten(entry or "others", 24),
        showlegend=bool(entry),
        marker_line={**outline, "width": 0.8},
        text=[
            shorten(name, int(fit)) if fit >= min(len(name), 5) else ""
            for name, fit in zip(spans["stage"], room, strict=True)
        ],
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        textfont_size=11,
        customdata=np.array(list(map(_details, spans.to_dict("records"))), object),
        hovertemplate="<b>%{customdata[0]}</b><br>%{customdata[1]:.3~r} ms, from %{base:,.3~f} ms"
        "<br>%{customdata[2]}<extra></extra>",
    )


def _details(span: dict) -> tuple[str, float, str]:
    facts = [shorten(span["lane"], 60)]
    if span["kind"] in WORK_KINDS:
        under = "no range" if span["parent"] is None else shorten(span["range"], 60)
        facts.append(f"launched under {under}" + " (placed by time)" * span["by_time"])
    if span["batch"] is not None:
        facts.append(f"batch {span['batch']}")
    if span["bytes"] is not None:
        facts.append(byte_size(span["bytes"]))
    return shorten(span["stage"], 80), span["end_ms"] - span["start_ms"], "<br>".join(facts)
