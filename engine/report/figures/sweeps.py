"""A sweep's runs: strategy against depth, speed against accuracy, and energy."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import sample_colorscale

from engine.analysis.compare.counters import energy_unit, microjoules_per_event
from engine.analysis.compare.sweeps import GridRow, Scored
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.speedups import axis_top, speedup_hover, speedup_table
from engine.report.figures.style import GREY, hatch_inexact, strategy_colour, text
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


def grid_figure(rows: Sequence[GridRow]) -> draw.Chart:
    """Colour follows the logarithm, so that twice as slow is as strong as twice as fast."""
    depths = sorted({depth for row in rows for depth in row.cells}, key=lambda d: -1 if d is None else d)
    grid = [[row.cells.get(depth) for depth in depths] for row in rows]
    table = speedup_table([run for row in rows for run in row.cells.values()])
    reach = max(_LEAST_CONTRAST, table["speedup"].max(), 1 / table["speedup"].min())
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
        xgap=2,
        ygap=2,
    )
    ahead = "steps" if any(run.config.on_snapshots for run in rows[0].cells.values()) else "batches"
    axis = {"title_text": f"Depth ({ahead} ahead)", "type": "category", "showgrid": False, "fixedrange": True}
    return draw.row_chart(table, [cells], map(_row_name, rows), 0, "Higher, and bluer, is better", xaxis=axis)


def _row_name(row: GridRow) -> str:
    """`auto` runs as the strategy that it picked, and would otherwise pass for a second run of that."""
    first, *others = row.cells.values()
    return first.label if first.label.startswith(f"{AUTO.name}: ") and not others else row.name


def accuracy_figure(scored: Sequence[Scored]) -> draw.Chart:
    """The exact runs are one series, and each inexact run is one."""
    exact = [each for each in scored if each.run.exact]
    traces = [_points("exact runs", exact, GREY, "circle")] if exact else []
    for each, symbol in zip((each for each in scored if not each.run.exact), cycle(_SYMBOLS)):
        traces.append(_points(text(each.run.label), [each], strategy_colour(each.run), symbol))
    runs = [each.run for each in scored]
    table = speedup_table(runs).assign(ap_percent=[100 * each.ap for each in scored])
    low, high = table["ap_percent"].agg(["min", "max"])
    margin = max(0.15 * (high - low), (_LEAST_AP_POINTS - high + low) / 2)
    return draw.chart(
        table,
        traces,
        280 + 20 * len(traces),
        "Higher and further right is better",
        showlegend=True,
        xaxis={"title_text": "Speedup over the baseline (×)", "range": [0, 1.06 * axis_top(runs)]},
        yaxis={"title_text": "Average precision (%)", "range": [low - margin, high + margin]},
    )


def energy_figure(runs: Sequence[Run]) -> draw.Chart:
    energies, unit = [microjoules_per_event(run) for run in runs], energy_unit(runs)
    table = pd.DataFrame({"run": [run.label for run in runs], unit: energies})
    bars = draw.row_bars(
        table[unit],
        list(map(strategy_colour, runs)),
        0.62,
        marker_pattern=hatch_inexact(runs),
        hovertext=list(map(text, table["run"])),
        hovertemplate=f"<b>%{{hovertext}}</b><br>%{{x:,.1f}} {unit}<extra></extra>",
    )
    notes = ["missing" if energy is None else rounded(energy) for energy in energies]
    return draw.row_chart(
        table,
        [bars],
        table["run"],
        0,
        draw.SHORTER,
        xaxis_title_text=f"GPU energy ({unit})",
        **draw.row_notes(notes),
    )


def _logarithmic_shades(reach: float) -> list[tuple[float, str]]:
    """From 1 / reach to reach."""
    speedups = np.geomspace(1 / reach, reach, _STOPS)
    places = (speedups - speedups[0]) / (speedups[-1] - speedups[0])
    return list(zip(places.tolist(), sample_colorscale(_SHADES, _STOPS), strict=True))


def _points(name: str, scored: Sequence[Scored], colour: str, symbol: str) -> go.Scatter:
    table = speedup_table([each.run for each in scored])
    return draw.points(
        table["speedup"],
        [100 * each.ap for each in scored],
        name=name,
        error_x=draw.whiskers(table, "speedup", colour),
        marker={"color": colour, "symbol": symbol, "size": 10},
        hovertext=[
            f"{speedup_hover(run)}<br>AP {ap:.2%}" + ", the baseline's" * borrowed
            for run, ap, borrowed in scored
        ],
    )
