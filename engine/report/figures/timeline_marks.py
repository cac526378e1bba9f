"""What a timeline shows beside its spans: the idle gaps, and the critical path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.idle import idle_gaps
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.span_arrays import span_arrays
from engine.analysis.timeline.timeline import NONE, SLOWER_WORKER
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import text
from engine.report.follow import gap_words
from engine.report.view import Panel, Window
from engine.report.window import rows_of

NARROWEST_GAP = 1 / 500
"""Of the window. No pointer could rest on a narrower one, and each bar slows the browser."""

_HOVER = "<b>idle</b>, %{customdata[1]:.3~r} ms<br>%{customdata[0]}<br>%{customdata[2]}<extra></extra>"
_IDLE = "idle"
_PALE = "rgba(255, 255, 255, 0.65)"
_PATH_LINE = {"color": "#FF45C8", "width": 1.6}
_PATH_DROP = 0.48  # rows below a bar's middle


def bar_id(shown: int, position: int, gap: int = NONE) -> str:
    """Names a bar by its run's place among those shown and its span. A gap's is the span that it held up."""
    return f"{shown} {position} {gap}"


def span_of(name: str) -> tuple[int, int]:
    shown, position, _ = map(int, name.split())
    return shown, position


def idle_spans(run: Run, panel: Panel, width_ms: float, shown: int, top: float) -> list[dict[str, Any]]:
    """The gaps between spans; and the waits for a slower worker, which lie within spans."""
    gaps, rows = idle_gaps(run_timeline(run)), rows_of(run, panel.lanes)
    start, end = (gaps.start - panel.origin_ns) / 1e6, (gaps.end - panel.origin_ns) / 1e6
    seen = np.minimum(end, width_ms) - np.maximum(start, 0) >= NARROWEST_GAP * width_ms
    return [
        {
            "run": run.label,
            **dict(zip(("worker", "lane"), panel.lanes[row], strict=True)),
            "stage": SLOWER_WORKER if gaps.causes[gaps.cause[gap]] == SLOWER_WORKER else _IDLE,
            "cause": gap_words(run, gap),
            "start_ms": start[gap],
            "end_ms": end[gap],
            "y": top + 0.5 + row,
            "id": bar_id(shown, gaps.waiting[gap], gap),
        }
        for gap in np.flatnonzero(seen).tolist()
        if (row := rows[gaps.lane[gap]]) >= 0
    ]


def idle_bars(idle: list[dict[str, Any]]) -> list[list[go.Bar]]:
    """Those to draw under the spans, and those to draw over them."""
    return [
        _bars(name, pd.DataFrame([gap for gap in idle if gap["stage"] == name]))
        for name in (_IDLE, SLOWER_WORKER)
    ]


def _bars(name: str, gaps: pd.DataFrame) -> list[go.Bar]:
    if gaps.empty:
        return []
    details = [(text(gap.cause), gap.end_ms - gap.start_ms, text(gap.run)) for gap in gaps.itertuples()]
    hover = {"ids": list(gaps["id"]), "customdata": details, "hovertemplate": _HOVER}
    if name == _IDLE:
        return [draw.idle_bars(gaps, **hover)]
    # A pale part of a span means nothing as a legend's swatch.
    return [draw.span_bars(gaps, _PALE, 0.6, marker_line_width=0, name=name, showlegend=False, **hover)]


def idle_notes(panel: Panel, width_ms: float, top: float) -> list[dict[str, Any]]:
    """A computing lane's idle share of the window, which counts the gaps that are too narrow to see."""
    if (end := min(width_ms, panel.end_ms)) <= 0:
        return []
    lengths = panel.spans["end_ms"].clip(upper=end) - panel.spans["start_ms"].clip(lower=0)
    busy = lengths.groupby(panel.spans["row"]).sum().reindex(range(len(panel.lanes)), fill_value=0)
    return [
        draw.note(
            f"{np.clip(1 - ms / end, 0, 0.99 if ms else 1):.0%} idle",
            1,
            top + 0.5 + row,
            xshift=4,
            font_size=11,
        )
        for row, ms in enumerate(busy)
        if row not in panel.side_rows
    ]


def path_line(runs: Sequence[Run], window: Window, tops: Sequence[float]) -> go.Scatter:
    """It runs under the bars, to leave their colours clear, in a colour that shows in either theme."""
    parts = [np.empty((0, 2))]
    for run, panel, top in zip(runs, window.panels, tops, strict=True):
        if not panel.lanes:
            continue
        path, origin = critical_path(run_timeline(run)), panel.origin_ns
        # One more at each end, so that the line enters and leaves the window.
        first = max(0, int(np.searchsorted(path.end, origin)) - 1)
        part = slice(first, np.searchsorted(path.start, origin + window.width_ms * 1e6) + 1)
        row = rows_of(run, panel.lanes)[span_arrays(run).lane[path.spans[part]]]
        y = np.where(row < 0, np.nan, top + 0.5 + row + _PATH_DROP)
        times = (np.column_stack([path.start[part], path.end[part]]).ravel() - origin) / 1e6
        parts += [np.column_stack([times, y.repeat(2)]), np.full((1, 2), np.nan)]
    x, y = np.concatenate(parts).T
    legend = {"name": "<b>critical path</b>", "meta": "critical path", "legendrank": 1002}
    return go.Scatter(x=x, y=y, mode="lines", line=_PATH_LINE, hoverinfo="skip", **legend)


def fade_side_lanes(chart: draw.Chart, panels: Sequence[Panel], tops: Sequence[float]) -> None:
    """Their stripes would otherwise drown their short spans. `tops` are where each panel's rows start."""
    side = [top + 0.5 + row for panel, top in zip(panels, tops, strict=True) for row in panel.side_rows]
    for bars in chart.select_traces({"meta": "idle"}):
        bars.marker.opacity = np.where(np.isin(bars.y, side), 0.3, 1)
