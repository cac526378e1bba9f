"""A snapshot run's overlap, how each snapshot was sent, and what that saves in each epoch."""

from collections.abc import Callable, Sequence

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.snapshot_savings import costs, distinct_snapshots, saved_share
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import BLUE, FAINT, GREY
from engine.util.words import byte_size

_HEIGHT = 230
_MARKED_POINTS = 100
_SENT = {"whole": ("sent whole", GREY), "difference": ("sent as a difference", BLUE)}
_ROWS = ("serial", "first epoch", "later epochs")
_LEGEND_PIXELS = 34


def overlap_figure(run: Run) -> draw.Chart | None:
    """`None` where no snapshot was compared with the one before."""
    table = distinct_snapshots(run)
    if table["shared"].isna().all():
        return None
    line = draw.points(
        table["snapshot"],
        100 * table["shared"],
        "lines+markers",
        name="edges that the snapshot before has too",
        line={"color": BLUE, "width": 1.6},
        marker_size=5 if len(table) <= _MARKED_POINTS else 2,
        customdata=table["edges"],
        cliponaxis=False,
        hovertemplate="<b>snapshot %{x}</b>: %{y:.1f}% of its %{customdata:,} directed edges<extra></extra>",
    )
    made = _by_snapshot(
        table[["snapshot", "edges", "shared"]], [line], "Higher is better: less has to be sent again"
    )
    return made.update_yaxes(title_text="Overlap (%)", range=[0, 100])


def sent_figure(run: Run) -> draw.Chart:
    """What a difference saved is stacked on it, so that every bar is as high as the whole snapshot."""
    table = distinct_snapshots(run)
    bars = []
    for how, (name, colour) in _SENT.items():
        if len(part := table[table["sent"] == how]):
            hover = f"<b>snapshot %{{x}}</b>, {name}<br>%{{y:,}} of %{{customdata:,}} bytes"
            about = {"name": name, "customdata": part["whole_bytes"]}
            bars.append(draw.upright_bars(part["snapshot"], part["bytes"], colour, hover, **about))
    if len(part := table[table["bytes"] < table["whole_bytes"]]):
        spared, hover = part["whole_bytes"] - part["bytes"], "<b>snapshot %{x}</b>: %{y:,} bytes saved"
        bars.append(draw.upright_bars(part["snapshot"], spared, FAINT, hover, name="saved"))
    made = _by_snapshot(
        table[["snapshot", "sent", "bytes", "whole_bytes"]], bars, "Lower is better: the pale part was saved"
    )
    return made.update_layout(barmode="stack").update_yaxes(title_text="Edges (bytes)", tickformat="~s")


def bytes_figure(run: Run) -> draw.Chart:
    moved = "Edges and signals" if run.graph.task == "signals" else "Edges"
    made = _savings(run, "bytes", byte_size, STAGE_COLOURS["fetch"])
    return made.update_xaxes(title_text=f"{moved} moved (bytes a step)", tickformat="~s")


def aggregations_figure(run: Run) -> draw.Chart | None:
    """`None` for a model that has no aggregation without weights."""
    if costs(run).serial.aggregations is None:
        return None
    made = _savings(run, "aggregations", "{:.3g}".format, STAGE_COLOURS["read"])
    return made.update_xaxes(title_text="First aggregations computed (a step)")


def _by_snapshot(table: pd.DataFrame, traces: Sequence[go.Bar | go.Scatter], reading: str) -> draw.Chart:
    first, last = table["snapshot"].agg(["min", "max"])
    # Plotly would put ticks between the snapshots of a short stretch.
    spacing = {"dtick": 1} if last - first < 8 else {}
    axis = {"title_text": "Snapshot", "range": [first - 0.6, last + 0.6], "zeroline": False, **spacing}
    return draw.chart(table, traces, _HEIGHT, reading, showlegend=True, margin_t=_LEGEND_PIXELS, xaxis=axis)


def _savings(run: Run, part: str, shown: Callable[[float], str], colour: str) -> draw.Chart:
    """`part` is a field of `Cost`."""
    values = [cost and getattr(cost, part) for cost in costs(run)]
    serial = values[0] or 0

    def label(row: int, value: float | None) -> str:
        if value is None:
            return "not recorded"
        share = saved_share(value, serial)
        return shown(value) if row == 0 or share is None else f"{shown(value)} · {_percent(share)} saved"

    labels = [label(row, value) for row, value in enumerate(values)]
    table = pd.DataFrame({"epoch": _ROWS, f"{part}_per_step": values})
    hovers = [f"<b>{name}</b>: {words}" for name, words in zip(_ROWS, labels, strict=True)]
    bars = draw.row_bars(table[f"{part}_per_step"].dropna(), [GREY, colour, colour], hovertext=hovers)
    notes = [draw.note(words, 1, row) for row, words in enumerate(labels)]
    return draw.row_chart(
        table, [bars], _ROWS, 0, draw.SHORTER, showlegend=False, annotations=notes, margin_r=150
    )


def _percent(share: float) -> str:
    """Only all of it is 100%."""
    return f"{min(share, 0.99) if share < 1 else share:.0%}"
