"""Speedups with their 95% intervals: run by run, against depth, and against workers."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from engine.analysis.compare.accuracy import ap_change, cost_words, speedup_words, with_cost
from engine.analysis.compare.depth import families
from engine.analysis.compare.headline import Headline, headlines, verdict
from engine.analysis.compare.speedups import interval_words
from engine.profile.run import Run
from engine.report.figures import draw, style
from engine.report.figures.style import BLUE, GREY, RED, dash, strategy_colour, text

_VERDICT_COLOURS = {"faster": BLUE, "slower": RED, "no clear difference": GREY}
_AXIS = "Speedup over the baseline (×)"
_MOST_HEADROOM = 2.0


def speedup_table(runs: Sequence[Run]) -> pd.DataFrame:
    rows = [
        (run.label, run.depth, run.config.workers, run.speedup, *run.interval, run.exact, ap_change(run))
        for run in runs
    ]
    columns = ["run", "depth", "workers", "speedup", "low", "high", "exact", "ap_change_points"]
    return pd.DataFrame(rows, columns=columns)


def verdict_colour(run: Run) -> str:
    return _VERDICT_COLOURS[verdict(run)]


def crown(run: Run, answer: Headline) -> str:
    """The verdict's word for its winner. Empty for any other run, and where nothing wins."""
    if run is not answer.winner or verdict(run) != "faster" or run in answer.differing:
        return ""
    return "<b>wins</b>" if run is answer.fastest else "<b>best choice</b>"


def speedup_figure(runs: Sequence[Run]) -> draw.Chart:
    """`runs` are all of a profile's. Bars start at 1, so that a run that loses points the other way."""
    verdicts = ["baseline" if run is runs[run.baseline] else verdict(run) for run in runs]
    hovers = [f"{speedup_hover(run)}<br>{word}" for run, word in zip(runs, verdicts, strict=True)]
    table = speedup_table(runs).assign(verdict=verdicts)
    colours = list(map(verdict_colour, runs))
    answers = {answer.baseline: answer for answer in headlines(runs)}
    crowns = [crown(run, answers[runs[run.baseline]]) for run in runs]
    opacity = [0.9 if word else 0.45 for word in crowns]
    look = {"marker_opacity": opacity, "marker_pattern": style.hatch_inexact(runs)}
    bars = draw.row_bars(table["speedup"] - 1, colours, 0.62, base=1, hovertext=hovers, **look)
    marker, reach = {"color": colours, "size": 6}, draw.whiskers(table, "speedup")
    dots = draw.points(table["speedup"], table.index, marker=marker, error_x=reach, hovertext=hovers)
    words = {"baseline": "baseline", "faster": "{:.2f}×", "slower": "{:.2f}×, slower"}
    notes = [
        "<br>".join(
            filter(None, [words.get(word, "{:.2f}×, unclear").format(run.speedup), won or cost_words([run])])
        )
        for run, word, won in zip(runs, verdicts, crowns, strict=True)
    ]
    highest = axis_top(runs)
    margin = 0.04 * highest
    return draw.row_chart(
        table,
        [bars, dots],
        table["run"],
        0 if all(run.exact for run in runs) else 8 * len(runs),  # room for notes of two lines
        reading="Further right is better",
        showlegend=False,
        **draw.row_notes(notes),
        shapes=[draw.rule(x0=1, x1=1, yref="paper", y0=0, y1=1)],
        xaxis={
            "title_text": _AXIS,
            "range": [table[["low", "speedup"]].min(axis=None) - margin, highest + margin],
        },
    )


def depth_figure(runs: Sequence[Run]) -> draw.Chart | None:
    """A line for each pipelined strategy, and the unpipelined run as a level. `None` with no pipeline."""
    groups = [family for family in families(runs) if family.pipelines]
    if not groups:
        return None
    depths = sorted({run.depth for run in runs if run.definition.uses_depth})
    ahead = "steps" if any(run.config.on_snapshots for run in runs) else "batches"
    traces = []
    for number, family in enumerate(groups):
        if (plain := family.unpipelined) is not None:
            look = {"color": strategy_colour(plain), "dash": dash(number), "width": 1.5}
            words = {"name": text(plain.label), "hovertext": speedup_hover(plain)}
            traces.append(
                draw.points([-0.4, len(depths) - 0.6], [plain.speedup] * 2, "lines", line=look, **words)
            )
        for order, line in enumerate(family.pipelines):
            shift = 0.06 * (order - (len(family.pipelines) - 1) / 2)  # keeps the intervals apart
            positions = [depths.index(run.depth) + shift for run in line]
            look = {"color": strategy_colour(line[0]), "dash": dash(number)}
            traces.append(
                _line(line, text(with_cost(_line_name(line, r"( d=|, depth )\d+"), *line)), positions, look)
            )
    # Long names take a line of the legend each.
    one_a_line = len(groups) > 1 or max(len(trace.name) for trace in traces) > 20
    drawn = [run for family in groups for run in family.runs]
    axis = _axis_of(depths, f"Depth ({ahead} ahead)") | {"range": [-0.5, len(depths) - 0.5]}
    height = 300 + 20 * len(traces) * one_a_line
    return draw.chart(
        speedup_table(drawn),
        traces,
        height,
        draw.HIGHER,
        showlegend=True,
        xaxis=axis,
        yaxis=_speedup_axis(drawn),
    )


def scaling_figure(lines: Sequence[Sequence[Run]]) -> draw.Chart:
    """Each line's runs differ only in their workers."""
    runs = [run for line in lines for run in line]
    counts = sorted({run.config.workers for run in runs})
    traces, looks = [], style.run_lines([line[0] for line in lines])
    for order, (line, look) in enumerate(zip(lines, looks, strict=True)):
        shift = min(0.02, 0.3 / len(lines)) * (order - (len(lines) - 1) / 2)
        positions = [counts.index(run.config.workers) + shift for run in line]
        name = [*style.wrap(_line_name(line, r", workers \d+")), cost_words(line)]
        traces.append(_line(line, "<br>".join(filter(None, name)), positions, look))
    level = draw.rule(**draw.ACROSS, y0=1, y1=1, layer="below")
    layout = {"xaxis": _axis_of(counts, "Workers"), "yaxis": _speedup_axis(runs), **draw.side_legend(traces)}
    return draw.chart(
        speedup_table(list(dict.fromkeys(runs))), traces, reading=draw.HIGHER, shapes=[level], **layout
    )


def axis_top(runs: Sequence[Run]) -> float:
    """Where an axis of speedups ends. One wild interval would otherwise flatten every run."""
    highest = max(run.speedup if run.timed_once else run.speedup_high for run in runs)
    return min(highest, _MOST_HEADROOM * max(run.speedup for run in runs))


def whisker_note(runs: Sequence[Run]) -> str:
    if all(run.timed_once for run in runs):
        return "Each run was timed only once, so there are no intervals, and a difference may be chance."
    top = axis_top(runs)
    return "Whiskers are 95% intervals." + " Some leave the chart." * any(r.interval[1] > top for r in runs)


def _axis_of(values: Sequence[int], title: str) -> dict[str, Any]:
    return {"title_text": title, **draw.ticks(dict(enumerate(map(str, values)))), "zeroline": False}


def _speedup_axis(runs: Sequence[Run]) -> dict[str, Any]:
    return {"title_text": "Speedup (×)", "range": [0, 1.06 * axis_top(runs)]}


def _line(runs: Sequence[Run], name: str, positions: Sequence[float], look: dict[str, Any]) -> go.Scatter:
    return draw.points(
        positions,
        [run.speedup for run in runs],
        "lines+markers",
        name=name,
        error_y=draw.whiskers(speedup_table(runs), "speedup", look["color"]),
        line=look,
        marker={} if runs[0].exact else {"symbol": "diamond-open", "size": 9, "line_width": 1.5},
        hovertext=[speedup_hover(run) for run in runs],
    )


def _line_name(runs: Sequence[Run], varying: str) -> str:
    """The runs' label without the part that varies along their line."""
    return re.sub(varying, "", runs[-1].label, count=1)


def speedup_hover(run: Run) -> str:
    return f"<b>{text(run.label)}</b><br>{speedup_words(run)}<br>{interval_words(*run.interval)}"
