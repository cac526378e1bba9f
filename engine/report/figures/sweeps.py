"""A sweep's runs: strategy against depth, speed against accuracy, and energy."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from engine.analysis.compare.counters import energy_unit, microjoules_per_event
from engine.analysis.compare.sweeps import GridRow, Scored
from engine.profile.run import Run
from engine.report.figures.speedups import axis_top, interval_bars, speedup_hover
from engine.report.figures.style import (
    GREY,
    figure,
    figure_by_row,
    figure_by_run,
    row_notes,
    strategy_colour,
    text,
)
from engine.strategies.named import AUTO

# Orange against blue survives colour blindness, and all three are light enough for dark text in any theme.
_SHADES = ["rgb(240, 160, 75)", "rgb(233, 236, 239)", "rgb(91, 163, 227)"]
_STOPS = 17
_INK = "#14202B"
_LEAST_CONTRAST = 1.5  # the speedup that gets the full colour, if none is larger; or noise would look large
_LEAST_AP_POINTS = 1.0  # likewise, the height of the axis
_SHAPES = ("diamond", "square", "triangle-up", "triangle-down", "star", "hexagon", "cross", "x")
_SYMBOLS = [shape + fill for fill in ("", "-open") for shape in _SHAPES]


def rounded(value: float) -> str:
    """To a whole number, unless that would leave under two digits."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def grid_figure(rows: Sequence[GridRow]) -> go.Figure:
    """Colour follows the logarithm, so that twice as slow is as strong as twice as fast."""
    depths = sorted({depth for row in rows for depth in row.cells}, key=lambda d: -1 if d is None else d)
    grid = [[row.cells.get(depth) for depth in depths] for row in rows]
    speedups = [run.speedup for row in rows for run in row.cells.values()]
    reach = max(_LEAST_CONTRAST, max(speedups), 1 / min(speedups))
    cells = go.Heatmap(
        name="speedup",
        x=["none" if depth is None else str(depth) for depth in depths],
        y=list(range(len(rows))),
        z=[[run and run.speedup for run in row] for row in grid],
        zmin=1 / reach,
        zmax=reach,
        text=[[f"{run.speedup:.2f}×{'*' * (not run.exact)}" if run else "" for run in row] for row in grid],
        texttemplate="%{text}",
        textfont={"color": _INK, "size": 13 if len(depths) <= 5 else 10},
        hovertext=[[speedup_hover(run) if run else "" for run in row] for row in grid],
        hoverinfo="text",
        hoverongaps=False,
        colorscale=_logarithmic_shades(reach),
        showscale=False,
        colorbar_title_text="Speedup (×)",
        xgap=2,
        ygap=2,
    )
    ahead = "steps" if any(run.config.on_snapshots for run in rows[0].cells.values()) else "batches"
    axis = {"title_text": f"Depth ({ahead} ahead)", "type": "category", "showgrid": False, "fixedrange": True}
    return figure_by_row([cells], list(map(_row_name, rows)), xaxis=axis)


def _row_name(row: GridRow) -> str:
    """`auto` runs as the strategy that it picked, and would otherwise pass for a second run of that."""
    first, *others = row.cells.values()
    return first.label if first.label.startswith(f"{AUTO.name}: ") and not others else row.name


def accuracy_figure(scored: Sequence[Scored]) -> go.Figure:
    """The exact runs are one series, and each inexact run is one."""
    exact = [each for each in scored if each.run.exact]
    traces = [_points("exact runs", exact, GREY, "circle")] if exact else []
    for each, symbol in zip((each for each in scored if not each.run.exact), cycle(_SYMBOLS)):
        traces.append(_points(text(each.run.label), [each], strategy_colour(each.run), symbol))
    low, high = (100 * pick(each.ap for each in scored) for pick in (min, max))
    margin = max(0.15 * (high - low), (_LEAST_AP_POINTS - high + low) / 2)
    top = 1.06 * axis_top([each.run for each in scored])
    return figure(
        traces,
        280 + 20 * len(traces),
        showlegend=True,
        xaxis={"title_text": "Speedup over the baseline (×)", "range": [0, top]},
        yaxis={"title_text": "Average precision (%)", "range": [low - margin, high + margin]},
    )


def energy_figure(runs: Sequence[Run]) -> go.Figure:
    energies, unit = [microjoules_per_event(run) for run in runs], energy_unit(runs)
    bars = go.Bar(
        name="energy",
        orientation="h",
        x=energies,
        y=list(range(len(runs))),
        width=0.62,
        marker={
            "color": [strategy_colour(run) for run in runs],
            "pattern": {"shape": ["" if run.exact else "/" for run in runs], "size": 6, "solidity": 0.45},
        },
        hovertext=[text(run.label) for run in runs],
        hovertemplate=f"<b>%{{hovertext}}</b><br>%{{x:,.1f}} {unit}<extra></extra>",
    )
    notes = ["missing" if energy is None else rounded(energy) for energy in energies]
    return figure_by_run([bars], runs, xaxis_title_text=f"GPU energy ({unit})", **row_notes(notes))


def _logarithmic_shades(reach: float) -> list[tuple[float, str]]:
    """From 1 / reach to reach. The cells then hold the speedups themselves, which is what downloads."""
    speedups = np.geomspace(1 / reach, reach, _STOPS)
    places = (speedups - speedups[0]) / (speedups[-1] - speedups[0])
    return list(zip(places.tolist(), sample_colorscale(_SHADES, _STOPS), strict=True))


def _points(name: str, scored: Sequence[Scored], colour: str, symbol: str) -> go.Scatter:
    runs = [each.run for each in scored]
    return go.Scatter(
        name=name,
        x=[run.speedup for run in runs],
        y=[100 * each.ap for each in scored],
        error_x=interval_bars(runs, colour),
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 10},
        hovertext=[
            f"{speedup_hover(run)}<br>AP {ap:.2%}" + ", the baseline's" * borrowed
            for run, ap, borrowed in scored
        ],
        hoverinfo="text",
    )
