"""Speedups with their 95% intervals: run by run, against depth, and against workers."""

import re
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from engine.analysis.compare.accuracy import cost_words, speedup_words, with_cost
from engine.analysis.compare.depth import families
from engine.analysis.compare.headline import verdict
from engine.profile.run import Run
from engine.report.figures.style import (
    BLUE,
    GREY,
    RED,
    dash,
    figure,
    figure_by_run,
    row_notes,
    run_lines,
    side_legend,
    strategy_colour,
    text,
    wrapped,
)

_VERDICT_COLOURS = {"faster": BLUE, "slower": RED, "no clear difference": GREY}
_AXIS = "Speedup over the baseline (×)"
_MOST_HEADROOM = 2.0


def speedup_figure(runs: Sequence[Run]) -> go.Figure:
    """`runs` are all of a profile's. Bars start at 1, so that a run that loses points the other way."""
    rows = list(range(len(runs)))
    verdicts = ["baseline" if run is runs[run.baseline] else verdict(run) for run in runs]
    hovers = [f"{speedup_hover(run)}<br>{word}" for run, word in zip(runs, verdicts, strict=True)]
    bars = go.Bar(
        orientation="h",
        base=1,
        x=[run.speedup - 1 for run in runs],
        y=rows,
        width=0.62,
        marker={
            "color": [_VERDICT_COLOURS[verdict(run)] for run in runs],
            "opacity": 0.55,
            "pattern": {"shape": ["" if run.exact else "/" for run in runs], "size": 6, "solidity": 0.45},
        },
        hovertext=hovers,
        hoverinfo="text",
    )
    points = go.Scatter(
        x=[run.speedup for run in runs],
        y=rows,
        mode="markers",
        marker={"color": [_VERDICT_COLOURS[verdict(run)] for run in runs], "size": 6},
        error_x=interval_bars(runs, GREY),
        hovertext=hovers,
        hoverinfo="text",
    )
    words = {"baseline": "baseline", "faster": "{:.2f}×", "slower": "{:.2f}×, slower"}
    notes = [
        "<br>".join(
            filter(None, [words.get(word, "{:.2f}×, unclear").format(run.speedup), cost_words([run])])
        )
        for run, word in zip(runs, verdicts, strict=True)
    ]
    highest = axis_top(runs)
    margin = 0.04 * highest
    return figure_by_run(
        [bars, points],
        runs,
        0 if all(run.exact for run in runs) else 8 * len(runs),  # room for notes of two lines
        showlegend=False,
        **row_notes(notes),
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
                    hovertext=speedup_hover(plain),
                    hoverinfo="text",
                )
            )
        for order, line in enumerate(family.pipelines):
            shift = 0.06 * (order - (len(family.pipelines) - 1) / 2)  # keeps the intervals apart
            positions = [depths.index(run.depth) + shift for run in line]
            style = {"color": strategy_colour(line[0]), "dash": dash(number)}
            traces.append(
                _line(line, text(with_cost(_line_name(line, r"( d=|, depth )\d+"), *line)), positions, style)
            )
    # Long names take a line of the legend each.
    one_a_line = len(groups) > 1 or max(len(trace.name) for trace in traces) > 20
    return figure(
        traces,
        300 + 20 * len(traces) * one_a_line,
        showlegend=True,
        xaxis={
            "title_text": f"Depth ({ahead} ahead)",
            "tickvals": list(range(len(depths))),
            "ticktext": [str(depth) for depth in depths],
            "range": [-0.5, len(depths) - 0.5],
            "zeroline": False,
        },
        yaxis=_speedup_axis([run for family in groups for run in family.runs]),
    )


def scaling_figure(lines: Sequence[Sequence[Run]]) -> go.Figure:
    """Each line's runs differ only in their workers."""
    runs = [run for line in lines for run in line]
    counts = sorted({run.config.workers for run in runs})
    traces = []
    for order, (line, style) in enumerate(zip(lines, run_lines([line[0] for line in lines]), strict=True)):
        shift = min(0.02, 0.3 / len(lines)) * (order - (len(lines) - 1) / 2)
        positions = [counts.index(run.config.workers) + shift for run in line]
        name = [*wrapped(_line_name(line, r", workers \d+")), cost_words(line)]
        traces.append(_line(line, "<br>".join(filter(None, name)), positions, style))
    level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "layer": "below"}
    return figure(
        traces,
        shapes=[{**level, "line": {"color": GREY, "width": 1}}],
        xaxis={
            "title_text": "Workers",
            "tickvals": list(range(len(counts))),
            "ticktext": [str(count) for count in counts],
            "zeroline": False,
        },
        yaxis=_speedup_axis(runs),
        **side_legend([trace.name for trace in traces]),
    )


def axis_top(runs: Sequence[Run]) -> float:
    """Where an axis of speedups ends. One wild interval would otherwise flatten every run."""
    return min(max(run.speedup_high for run in runs), _MOST_HEADROOM * max(run.speedup for run in runs))


def _speedup_axis(runs: Sequence[Run]) -> dict[str, Any]:
    return {"title_text": "Speedup (×)", "range": [0, 1.06 * axis_top(runs)]}


def _line(runs: Sequence[Run], name: str, positions: Sequence[float], style: dict[str, Any]) -> go.Scatter:
    return go.Scatter(
        name=name,
        x=positions,
        y=[run.speedup for run in runs],
        error_y=interval_bars(runs, style["color"]),
        mode="lines+markers",
        line=style,
        marker={} if runs[0].exact else {"symbol": "diamond-open", "size": 9, "line_width": 1.5},
        hovertext=[speedup_hover(run) for run in runs],
        hoverinfo="text",
    )


def _line_name(runs: Sequence[Run], varying: str) -> str:
    """The runs' label without the part that varies along their line."""
    return re.sub(varying, "", runs[-1].label, count=1)


def interval_bars(runs: Sequence[Run], colour: str) -> dict[str, Any]:
    return {
        "array": [run.speedup_high - run.speedup for run in runs],
        "arrayminus": [run.speedup - run.speedup_low for run in runs],
        "color": colour,
        "thickness": 1.5,
        "width": 4,
    }


def speedup_hover(run: Run) -> str:
    interval = f"95% interval {run.speedup_low:.2f} to {run.speedup_high:.2f}"
    return f"<b>{text(run.label)}</b><br>{speedup_words(run)}<br>{interval}"
