"""What crosses between workers: from whom to whom, who serves it, and of what kind it is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.workers import row_matrix, sent, served_bytes
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import BLUE, GREY, VIOLET, text
from engine.util.words import byte_size

_KINDS = {"rows": "read", "gradients": "sync", "routes": "plan"}  # and the stage that lends each its colour
_PARTITION_COLOURS = {"range": GREY, "modulo": VIOLET, "balanced": BLUE}
_SHADES = [[0, "#EEF5FC"], [1, "#6FAEE6"]]
_MOST_NUMBERED = 8  # with more workers, a cell is too small for its number
_HEIGHT = 330
_BYTES = {"ticksuffix": "B", "tickformat": "~s"}


def matrix_figure(run: Run) -> draw.Chart:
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
        colorbar={"title_text": "Bytes a step", **_BYTES, "thickness": 12},
        xgap=2,
        ygap=2,
        hoverongaps=False,
        hovertemplate="worker %{y} to worker %{x}: <b>%{text}</b> a step<extra></extra>",
    )
    axis = {"dtick": -(-len(matrix) // 16), "showgrid": False, "zeroline": False, "fixedrange": True}
    rows = [(*workers, size) for workers, size in np.ndenumerate(matrix) if not np.isnan(size)]
    return draw.chart(
        pd.DataFrame(rows, columns=["from_worker", "to_worker", "bytes_per_step"]),
        [cells],
        _HEIGHT,
        "Lower, and paler, is better",
        xaxis={**axis, "title_text": "To worker"},
        yaxis={**axis, "title_text": "From worker", "autorange": "reversed"},
    )


def served_figure(runs: Sequence[Run]) -> draw.Chart:
    """`runs` differ only in their partitions."""
    bars = [
        draw.upright_bars(
            range(len(sizes := served_bytes(run))),
            sizes,
            _PARTITION_COLOURS[run.config.partition],
            "worker %{x} served <b>%{customdata}</b> a step<br>%{meta}",
            name=_with_imbalance(run.config.partition, run),
            customdata=list(map(byte_size, sizes)),
            meta=text(run.label),
        )
        for run in runs
    ]
    rows = [(run.label, owner, size) for run in runs for owner, size in enumerate(served_bytes(run))]
    return draw.chart(
        pd.DataFrame(rows, columns=["run", "owner", "bytes_per_step"]),
        bars,
        _HEIGHT,
        "Lower and more even is better",
        showlegend=True,
        barmode="group",
        bargap=0.3,
        xaxis={"title_text": "Owner", "dtick": -(-runs[0].config.workers // 16)},
        yaxis={"title_text": "Bytes served a step", **_BYTES},
    )


def sent_kinds_figure(runs: Sequence[Run]) -> draw.Chart:
    amounts = [sent(run) for run in runs]
    table = pd.DataFrame(amounts, [run.label for run in runs]).reset_index(names="run")
    bars = [
        draw.row_bars(
            table[kind],
            STAGE_COLOURS[stage],
            name=kind,
            customdata=list(zip(map(byte_size, table[kind]), map(text, table["run"]), strict=True)),
            hovertemplate=f"<b>{kind}</b>: %{{customdata[0]}} a step<br>%{{customdata[1]}}<extra></extra>",
        )
        for kind, stage in _KINDS.items()
    ]
    notes = [_with_imbalance(byte_size(sum(amount)), run) for amount, run in zip(amounts, runs, strict=True)]
    axis = {"title_text": "Bytes sent a step, by all workers together", **_BYTES}
    return draw.row_chart(
        table, bars, table["run"], 30, draw.SHORTER, barmode="stack", xaxis=axis, **draw.row_notes(notes)
    )


def _with_imbalance(words: str, run: Run) -> str:
    imbalance = run.traffic.imbalance
    return words if imbalance is None else f"{words} · busiest serves {imbalance:.2f}× the mean"
