"""What a timeline shows beside its spans: the idle gaps, and the critical path."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.dependencies import SLOWER_WORKER
from engine.analysis.timeline.idle import idle_gaps
from engine.analysis.timeline.span_arrays import NONE, span_arrays
from engine.profile.run import Run
from engine.report.figures.style import text
from engine.report.follow import gap_words
from engine.report.window import Window

NARROWEST_GAP = 1 / 500
"""Of the window. No pointer could rest on a narrower one, and each bar slows the browser."""

Rows = dict[tuple[int, str], float]
"""Where each (worker, lane) that is shown lies on the y axis."""

_HOVER = "<b>idle</b>, %{customdata[1]:.3~r} ms<br>%{customdata[0]}<br>%{customdata[2]}<extra></extra>"
_IDLE = {"color": "rgba(138, 144, 153, 0.11)", "line_width": 0}
_HELD = {"color": "rgba(255, 255, 255, 0.65)", "line_width": 0}
_PATH = "critical path"
_PATH_LINE = {"color": "#FF45C8", "width": 1.6}
_PATH_DROP = 0.48  # rows below a bar's middle; from a half on, the chart's CSV would name the next lane


def bar_id(shown: int, position: int, gap: int = NONE) -> str:
    """Names a bar by its run's place among those shown and its span. A gap's is the span that it held up."""
    return f"{shown} {position} {gap}"


def span_of(name: str) -> tuple[int, int]:
    shown, position, _ = map(int, name.split())
    return shown, position


def idle_bars(runs: Sequence[Run], window: Window, placements: Sequence[Rows]) -> tuple[list[go.Bar], ...]:
    """The gaps between spans; and the waits for a slower worker, which lie within spans."""
    between: list[tuple[Any, ...]] = []
    within: list[tuple[Any, ...]] = []
    for shown, (run, origin, rows) in enumerate(zip(runs, window.origins_ns, placements, strict=True)):
        if not rows:
            continue
        gaps, label = idle_gaps(run), text(run.label)
        start, end = (gaps.start - origin) / 1e6, (gaps.end - origin) / 1e6
        seen = np.minimum(end, window.width_ms) - np.maximum(start, 0) >= NARROWEST_GAP * window.width_ms
        for gap in np.flatnonzero(seen).tolist():
            if (row := rows.get(span_arrays(run).lanes[gaps.lane[gap]])) is not None:
                length = float(end[gap] - start[gap])
                details = (text(gap_words(run, gap)), length, label)
                name = bar_id(shown, gaps.waiting[gap], gap)
                is_within = gaps.causes[gaps.cause[gap]] == SLOWER_WORKER
                (within if is_within else between).append((start[gap], length, row, details, name))
    return _bars("idle", between, _IDLE, 0.84), _bars(SLOWER_WORKER, within, _HELD, 0.6)


def _bars(name: str, gaps: list[tuple[Any, ...]], marker: dict[str, Any], width: float) -> list[go.Bar]:
    if not gaps:
        return []
    *numbers, details, ids = zip(*gaps, strict=True)
    start, length, row = map(np.array, numbers)
    place = {"base": start, "x": length, "y": row, "width": width, "orientation": "h"}
    # A pale part of a span means nothing as a legend's swatch.
    shown = {"marker": marker, "showlegend": name != SLOWER_WORKER, "legendrank": 1001}
    return [go.Bar(name=name, ids=ids, customdata=details, hovertemplate=_HOVER, **place, **shown)]


def path_lines(runs: Sequence[Run], window: Window, placements: Sequence[Rows]) -> list[go.Scatter]:
    """It runs under the bars, to leave their colours clear, in a colour that shows in either theme."""
    points = [np.empty((0, 2))]
    for run, origin, rows in zip(runs, window.origins_ns, placements, strict=True):
        if not rows:
            continue
        spans, path = span_arrays(run), critical_path(run)
        # One more at each end, so that the line enters and leaves the window.
        first = max(0, int(np.searchsorted(path.end, origin)) - 1)
        part = slice(first, np.searchsorted(path.start, origin + window.width_ms * 1e6) + 1)
        row = np.array([rows.get(pair, np.nan) for pair in spans.lanes])[spans.lane[path.spans[part]]]
        times = (np.column_stack([path.start[part], path.end[part]]).ravel() - origin) / 1e6
        points += [np.column_stack([times, row.repeat(2) + _PATH_DROP]), np.full((1, 2), np.nan)]
    x, y = np.concatenate(points).T
    return [
        go.Scatter(x=x, y=y, mode="lines", line=_PATH_LINE, name=_PATH, hoverinfo="skip", legendrank=1002)
    ]
