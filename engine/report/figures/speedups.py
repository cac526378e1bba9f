"""Speedups with their 95% intervals: run by run, and against depth."""

import re
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from engine.analysis.depth import families
from engine.analysis.headline import verdict
from engine.report.figures.style import BLUE, GREY, RED, dash, figure, figure_by_run, strategy_colour, text
from engine.trace.run import Run

_VERDICT_COLOURS = {"faster": BLUE, "slower": RED, "no clear difference": GREY}
_AXIS = "Speedup over the baseline (×)"


def speedup_figure(runs: Sequence[Run]) -> go.Figure:
    """`runs` are all of a profile's. Bars start at 1, so that a run that loses points the other way."""
    rows = list(range(len(runs)))
    verdicts = ["baseline" if run is runs[run.baseline] else verdict(run) for run in runs]
    hovers = [f"{_hover(run)}<br>{word}" for run, word in zip(runs, verdicts, strict=True)]
    bars = go.Bar(
        orientation="h",
        base=1,
        x=[run.speedup - 1 for run in runs],
        y=rows,
        width=0.62,
        marker={"color": [_VERDICT_COLOURS[verdict(run)] for run in runs], "opacity": 0.55},
        hovertext=hovers,
        hoverinfo="text",
    )
    points = go.Scatter(
        x=[run.speedup for run in runs],
        y=rows,
        mode="markers",
        marker={"color": [_VERDICT_COLOURS[verdict(run)] for run in runs], "size": 6},
        error_x=_intervals(runs, GREY),
        hovertext=hovers,
        hoverinfo="text",
    )
    words = {"baseline": "baseline", "faster": "{:.2f}×", "slower": "{:.2f}×, slower"}
    labels: list[dict[str, Any]] = [
        {
            "text": words.get(word, "{:.2f}×, unclear").format(run.speedup),
            **{"xref": "paper", "x": 1, "xanchor": "left", "y": row, "showarrow": False},
        }
        for row, run, word in zip(rows, runs, verdicts, strict=True)
    ]
    highest = max(run.speedup_high for run in runs)
    margin = 0.04 * highest
    return figure_by_run(
        [bars, points],
        runs,
        showlegend=False,
        annotations=labels,
        margin_r=12 + 7 * max(len(label["text"]) for label in labels),
        shapes=[
            {
                "type": "line",
                "x0": 1,
                "x1": 1,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "line_color": GREY,
                "line_width": 1,
            }
        ],
        xaxis={
            "title_text": _AXIS,
            "range": [min(run.speedup_low for run in runs) - margin, highest + margin],
        },
    )


def depth_figure(runs: Sequence[Run]) -> go.Figure | None:
    """A line for each pipelined strategy, and the unpipelined run as a level. `None` with no pipeline."""
    groups = [family for family in families(runs) if family.pipelines]
    if not groups:
        return None
    depths = sorted({run.depth for run in runs if run.definition.uses_depth})
    ahead = "steps" if any(run.config.on_snapshots for run in runs) else "batches"
    traces = []
    for number, family in enumerate(groups):
        if (plain := family.unpipelined) is not None:
            traces.append(
                go.Scatter(
                    name=text(plain.label),
                    x=[-0.4, len(depths) - 0.6],
                    y=[plain.speedup] * 2,
                    mode="lines",
                    line={"color": strategy_colour(plain), "dash": dash(number), "width": 1.5},
                    hovertext=_hover(plain),
                    hoverinfo="text",
                )
            )
        for order, line in enumerate(family.pipelines.values()):
            colour = strategy_colour(line[0])
            shift = 0.06 * (order - (len(family.pipelines) - 1) / 2)  # keeps the intervals apart
            traces.append(
                go.Scatter(
                    name=text(_line_name(line[0])),
                    x=[depths.index(run.depth) + shift for run in line],
                    y=[run.speedup for run in line],
                    error_y=_intervals(line, colour),
                    mode="lines+markers",
                    line={"color": colour, "dash": dash(number)},
                    hovertext=[_hover(run) for run in line],
                    hoverinfo="text",
                )
            )
    return figure(
        traces,
        300 + 20 * len(traces) * (len(groups) > 1),  # long names take a line of the legend each
        showlegend=True,
        xaxis={
            "title_text": f"Depth ({ahead} ahead)",
            "tickvals": list(range(len(depths))),
            "ticktext": [str(depth) for depth in depths],
            "zeroline": False,
        },
        yaxis={"title_text": "Speedup (×)", "rangemode": "tozero"},
    )


def _line_name(run: Run) -> str:
    """The run's label without its depth."""
    return re.sub(r"( d=|, depth )\d+", "", run.label, count=1)


def _intervals(runs: Sequence[Run], colour: str) -> dict[str, Any]:
    return {
        "array": [run.speedup_high - run.speedup for run in runs],
        "arrayminus": [run.speedup - run.speedup_low for run in runs],
        "color": colour,
        "thickness": 1.5,
        "width": 4,
    }


def _hover(run: Run) -> str:
    interval = f"95% interval {run.speedup_low:.2f} to {run.speedup_high:.2f}"
    return f"<b>{text(run.label)}</b><br>{run.speedup:.2f}×, {interval}"
