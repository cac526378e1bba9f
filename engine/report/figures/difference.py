"""From one run's step time to another's, cause by cause."""

from itertools import accumulate
from typing import Any

import plotly.graph_objects as go

from engine.analysis.timeline.difference import step_difference
from engine.profile.run import Run
from engine.report.figures.causes import cause_marker
from engine.report.figures.style import FAINT, GREY, figure_by_row, row_notes, text
from engine.util.words import milliseconds


def difference_figure(a: Run, b: Run) -> go.Figure:
    """A waterfall: a's step, then what each part of the critical path adds or saves, then b's step."""
    difference = step_difference(a, b)
    parts = difference.parts
    levels = list(accumulate(parts.values(), initial=a.ms_per_step))
    notes = [f"{'−' if ms < 0 else '+'}{milliseconds(abs(ms))}" for ms in parts.values()]
    whole = {"color": FAINT, "line": {"color": GREY, "width": 1}}
    bars = [
        _bar(0, a.label, 0, a.ms_per_step, whole, f"{milliseconds(a.ms_per_step)} a step"),
        *(
            _bar(
                row + 1,
                cause,
                levels[row],
                ms,
                cause_marker(cause),
                f"from {milliseconds(difference.a[cause])} to {milliseconds(difference.b[cause])} a step",
            )
            for row, (cause, ms) in enumerate(parts.items())
        ),
        _bar(len(levels), b.label, 0, b.ms_per_step, whole, f"{milliseconds(b.ms_per_step)} a step"),
    ]
    links = [
        {
            "type": "line",
            "x0": x,
            "x1": x,
            "y0": row - 0.35,
            "y1": row + 1.35,
            "line": {"color": GREY, "width": 1},
        }
        for row, x in enumerate(levels)
    ]
    return figure_by_row(
        bars,
        [a.label, *parts, b.label],
        barmode="overlay",
        showlegend=False,
        shapes=links,
        xaxis={"title_text": "Time a step (ms)", "rangemode": "tozero"},
        **row_notes([milliseconds(a.ms_per_step), *notes, milliseconds(b.ms_per_step)]),
    )


def _bar(row: int, name: str, base: float, length: float, marker: dict[str, Any], detail: str) -> go.Bar:
    return go.Bar(
        name=text(name),
        meta=text(name),
        orientation="h",
        base=[base],
        x=[length],
        y=[row],
        width=0.7,
        marker=marker,
        hovertemplate=f"<b>%{{meta}}</b><br>{detail}<extra></extra>",
    )
