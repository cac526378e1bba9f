"""What crosses between workers: from whom to whom, who serves it, and of what kind it is."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from engine.analysis.compare.workers import row_matrix, sent, served
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import BLUE, GREY, VIOLET, figure, figure_by_run, row_notes, text
from engine.util.words import byte_size

_KINDS = {"rows": "read", "gradients": "sync", "routes": "plan"}  # and the stage that lends each its colour
_PARTITION_COLOURS = {"range": GREY, "modulo": VIOLET, "balanced": BLUE}
_SHADES = [[0, "#EEF5FC"], [1, "#6FAEE6"]]
_MOST_NUMBERED = 8  # with more workers, a cell is too small for its number
_HEIGHT = 330


def matrix_figure(run: Run) -> go.Figure:
    matrix = row_matrix(run)
    numbered = len(matrix) <= _MOST_NUMBERED
    cells = go.Heatmap(
        z=matrix,
        zmin=0,  # or a few percent would look like a great imbalance
        zmax=np.nanmax(matrix),
        text=[["" if np.isnan(size) else byte_size(size) for size in row] for row in matrix],
        texttemplate="%{text}" if numbered else None,
        textfont_color="#14202B",
        colorscale=_SHADES,
        showscale=not numbered,
        colorbar={"title_text": "Bytes a step", "ticksuffix": "B", "tickformat": "~s", "thickness": 12},
        xgap=2,
        ygap=2,
        hoverongaps=False,
        hovertemplate="worker %{y} to worker %{x}: <b>%{text}</b> a step<extra></extra>",
    )
    axis = {"dtick": -(-len(matrix) // 16), "showgrid": False, "zeroline": False, "fixedrange": True}
    return figure(
        [cells],
        _HEIGHT,
        xaxis={**axis, "title_text": "To worker"},
        yaxis={**axis, "title_text": "From worker", "autorange": "reversed"},
    )


def served_figure(runs: Sequence[Run]) -> go.Figure:
    """`runs` differ only in their partitions."""
    bars = [
        go.Bar(
            name=_with_imbalance(run.config.partition, run),
            x=list(range(len(sizes := served(run)))),
            y=sizes,
            marker={"color": _PARTITION_COLOURS[run.config.partition], "line_width": 0},
            customdata=[byte_size(size) for size in sizes],
            meta=text(run.label),
            hovertemplate="worker %{x} served <b>%{customdata}</b> a step<br>%{meta}<extra></extra>",
        )
        for run in runs
    ]
    return figure(
        bars,
        _HEIGHT,
        showlegend=True,
        barmode="group",
        bargap=0.3,
        xaxis={"title_text": "Owner", "dtick": -(-runs[0].config.workers // 16)},
        yaxis={"title_text": "Bytes served a step", "ticksuffix": "B", "tickformat": "~s"},
    )


def sent_kinds_figure(runs: Sequence[Run]) -> go.Figure:
    amounts = [sent(run) for run in runs]
    bars = [
        go.Bar(
            name=kind,
            orientation="h",
            x=(sizes := [getattr(amount, kind) for amount in amounts]),
            y=list(range(len(runs))),
            width=0.7,
            marker={"color": STAGE_COLOURS[stage], "line_width": 0},
            customdata=[(byte_size(size), text(run.label)) for size, run in zip(sizes, runs, strict=True)],
            hovertemplate=f"<b>{kind}</b>: %{{customdata[0]}} a step<br>%{{customdata[1]}}<extra></extra>",
        )
        for kind, stage in _KINDS.items()
    ]
    notes = [_with_imbalance(byte_size(sum(amount)), run) for amount, run in zip(amounts, runs, strict=True)]
    return figure_by_run(
        bars,
        runs,
        30,
        barmode="stack",
        xaxis={
            "title_text": "Bytes sent a step, by all workers together",
            "ticksuffix": "B",
            "tickformat": "~s",
        },
        **row_notes(notes),
    )


def _with_imbalance(words: str, run: Run) -> str:
    imbalance = run.traffic.imbalance
    return words if imbalance is None else f"{words} · imbalance {imbalance:.2f}"
