"""A snapshot run's overlap, how each snapshot was sent, and what that saves in each epoch."""

from collections.abc import Callable, Sequence

import plotly.graph_objects as go

from engine.analysis.compare.snapshot_savings import Cost, costs, distinct_snapshots, saved
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures.style import BLUE, FAINT, GREY, figure, figure_by_row
from engine.util.words import byte_size

_HEIGHT = 230
_MARKED_POINTS = 100
_SENT = {"whole": ("sent whole", GREY), "difference": ("sent as a difference", BLUE)}
_ROWS = ("serial", "first epoch", "later epochs")
_LEGEND_PIXELS = 34


def overlap_figure(run: Run) -> go.Figure | None:
    """`None` where no snapshot was compared with the one before."""
    table = distinct_snapshots(run)
    if table["shared"].isna().all():
        return None
    line = go.Scatter(
        name="edges that the snapshot before has too",
        x=table["snapshot"].to_numpy(),
        y=100 * table["shared"].to_numpy(),
        mode="lines+markers",
        line={"color": BLUE, "width": 1.6},
        marker_size=5 if len(table) <= _MARKED_POINTS else 2,
        customdata=table["edges"].to_numpy(),
        cliponaxis=False,
        hovertemplate="<b>snapshot %{x}</b>: %{y:.1f}% of its %{customdata:,} directed edges<extra></extra>",
    )
    return _by_snapshot([line], run).update_yaxes(title_text="Overlap (%)", range=[0, 100])


def sent_figure(run: Run) -> go.Figure:
    """What a difference saved is stacked on it, so that every bar is as high as the whole snapshot."""
    table = distinct_snapshots(run)
    bars = [
        go.Bar(
            name=name,
            x=part["snapshot"].to_numpy(),
            y=part["bytes"].to_numpy(),
            marker={"color": colour, "line_width": 0},
            customdata=part["whole_bytes"].to_numpy(),
            hovertemplate=f"<b>snapshot %{{x}}</b>, {name}<br>"
            "%{y:,} of %{customdata:,} bytes<extra></extra>",
        )
        for how, (name, colour) in _SENT.items()
        if len(part := table[table["sent"] == how])
    ]
    if len(part := table[table["bytes"] < table["whole_bytes"]]):
        bars.append(
            go.Bar(
                name="saved",
                x=part["snapshot"].to_numpy(),
                y=(part["whole_bytes"] - part["bytes"]).to_numpy(),
                marker={"color": FAINT, "line_width": 0},
                hovertemplate="<b>snapshot %{x}</b>: %{y:,} bytes saved<extra></extra>",
            )
        )
    chart = _by_snapshot(bars, run).update_layout(barmode="stack")
    return chart.update_yaxes(title_text="Edges (bytes)", tickformat="~s")


def bytes_figure(run: Run) -> go.Figure:
    chart = _savings(run, lambda cost: cost.bytes, byte_size, STAGE_COLOURS["fetch"])
    moved = "Edges and signals" if run.graph.task == "signals" else "Edges"
    return chart.update_xaxes(title_text=f"{moved} moved (bytes a step)", tickformat="~s")


def aggregations_figure(run: Run) -> go.Figure | None:
    """`None` for a model that has no aggregation without weights."""
    if costs(run).serial.aggregations is None:
        return None
    chart = _savings(run, lambda cost: cost.aggregations, "{:.3g}".format, STAGE_COLOURS["read"])
    return chart.update_xaxes(title_text="First aggregations computed (a step)")


def _by_snapshot(traces: Sequence[go.Bar | go.Scatter], run: Run) -> go.Figure:
    first, last = run.snapshots["snapshot"].agg(["min", "max"])
    # Plotly would put ticks between the snapshots of a short stretch.
    ticks = {"dtick": 1} if last - first < 8 else {}
    axis = {"title_text": "Snapshot", "range": [first - 0.6, last + 0.6], "zeroline": False, **ticks}
    return figure(traces, _HEIGHT, showlegend=True, margin_t=_LEGEND_PIXELS, xaxis=axis)


def _savings(
    run: Run, part: Callable[[Cost], float | None], shown: Callable[[float], str], colour: str
) -> go.Figure:
    values = [None if cost is None else part(cost) for cost in costs(run)]
    serial = values[0] or 0

    def label(row: int, value: float | None) -> str:
        if value is None:
            return "not recorded"
        share = saved(value, serial)
        return shown(value) if row == 0 or share is None else f"{shown(value)} · {_percent(share)} saved"

    labels = [label(row, value) for row, value in enumerate(values)]
    bars = go.Bar(
        orientation="h",
        x=values,
        y=list(range(len(_ROWS))),
        width=0.7,
        marker={"color": [GREY, colour, colour], "line_width": 0},
        hovertext=[f"<b>{name}</b>: {text}" for name, text in zip(_ROWS, labels, strict=True)],
        hoverinfo="text",
    )
    notes = [
        {"text": text, "xref": "paper", "x": 1, "xanchor": "left", "y": row, "showarrow": False}
        for row, text in enumerate(labels)
    ]
    return figure_by_row([bars], _ROWS, showlegend=False, annotations=notes, margin_r=150)


def _percent(share: float) -> str:
    """Only all of it is 100%."""
    return f"{min(share, 0.99) if share < 1 else share:.0%}"
