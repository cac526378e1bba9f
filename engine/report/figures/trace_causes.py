"""Why a program takes as long as it does: its critical path and its timeline, in one colour a cause."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from engine.analysis.trace.causes import COMMUNICATION, COPIES, LAUNCHES, PYTHON
from engine.analysis.trace.explain import TraceExplanation
from engine.analysis.trace.layout import Layout
from engine.profile.trace_profile import LOADER
from engine.report.figures import draw
from engine.report.figures.causes import stack_causes
from engine.report.figures.style import GREY, LETTERS_ACROSS, shorten, text
from engine.report.figures.timeline_stack import stack_panels
from engine.report.view import Panel, Window
from engine.util.words import milliseconds

Colours = Mapping[str, str]

OTHERS, OTHERS_COLOUR = "others", "#C9B79C"

# As with stages, moving data is blue and computing is warm.
_GENERAL = {
    LOADER: ("#7CC8F5", "getting a batch"),
    COPIES: ("#1565C0", "to or from the GPU"),
    COMMUNICATION: ("#9BE08A", "between ranks"),
    LAUNCHES: ("#8F8BF0", "starting GPU work"),
    PYTHON: ("#A3A3A3", "outside operators"),
}
_NAMED = ("#EA8410", "#BA3A0A", "#EBD43F", "#0A9184", "#8E3552")
_DARK = ("#1565C0", "#BA3A0A", "#0A9184", "#8E3552")
_KEY_LETTERS, _NOTABLE = 26, 0.015
_LABEL = {"xref": "x", "xanchor": "center", "bgcolor": "#6B727C", "font": {"size": 11, "color": "white"}}
_ROOMY_PIXELS, _LANE_PIXELS, _ALL_LANES_PIXELS = 34, 16, 210
_MOST_STEP_MARKS = 40
_THINNEST = 0.2
"""A bar that stands for scattered work is as thin as that is sparse, down to this share."""
_COLUMNS = ["run", "lane", "stage", "step", "start_ms", "end_ms", "spans"]
_PATH = "Shorter is better, and the widest part is the one most worth speeding up"
_TIMELINE = "Shorter steps are better. Only what the pink line runs under holds a step up"
_INSIDE = {"textposition": "inside", "insidetextanchor": "middle", "textangle": 0, "constraintext": "none"}


def choose_colours(*explained: TraceExplanation) -> dict[str, str]:
    """For the general causes; then for those with much of the path, and the operators with much time."""
    on_path = pd.DataFrame([each.critical_path for each in explained]).max()
    operators = pd.concat(each.operators for each in explained).groupby("operator").max()
    times = (on_path, operators[["host_ms", "gpu_ms"]].max(axis=1))
    least = _NOTABLE * min(sum(each.critical_path.values()) for each in explained)
    large = (name for ms in times for name in ms[ms >= least].sort_values(ascending=False).index)
    named = [name for name in dict.fromkeys(large) if name not in _GENERAL]
    general = {cause: colour for cause, (colour, _) in _GENERAL.items()}
    return general | dict(zip(named, _NAMED, strict=False))


def trace_path_figure(
    paths: Mapping[str, Mapping[str, float]],
    colours: Colours,
    in_steps: bool,
    predicted: Collection[str] = (),
) -> draw.Chart:
    """A bar under each title, whose parts bear their names where there is room."""
    times = [
        pd.Series(path).groupby(lambda cause: cause if cause in colours else OTHERS).sum().to_dict()
        for path in paths.values()
    ]
    order = sorted(times[0], key=lambda cause: (cause == OTHERS, -times[0][cause]))
    totals = [sum(path.values()) for path in times]

    def style(cause: str) -> dict[str, Any]:
        own = [
            (title, path[cause], sum(path.values()))
            for title, path in zip(paths, times, strict=True)
            if cause in path
        ]
        labels = [_fit(cause, ms / max(totals), f" {ms / total:.0%}") for _, ms, total in own]
        return {**_style(cause, colours), "text": labels}

    made = stack_causes("trace", list(paths), times, order, _PATH, style, in_steps)
    unit = " a step" * in_steps
    notes = draw.row_notes([f"<b>{milliseconds(total)}</b>{unit}" for total in totals])
    return made.update_layout(
        height=30 + 36 * len(paths),
        showlegend=False,
        xaxis={"visible": False, "range": [0, max(totals)], "fixedrange": True},
        annotations=notes["annotations"],
        shapes=[
            {**draw.PREDICTED, "y0": row - 0.48, "y1": row + 0.48}
            for row, title in enumerate(paths)
            if title in predicted
        ],
        margin={"t": 0, "r": 64 + 6 * len(unit)},
    ).update_traces(width=0.84)


def cause_timeline(
    window: Window,
    layouts: Sequence[Layout],
    facts: Sequence[str],
    colours: Colours,
    predicted: Collection[str] = (),
) -> draw.Chart:
    """`facts` follow each panel's title. Those whose titles are `predicted` are framed."""

    def draw_spans(spans: pd.DataFrame) -> list[go.Bar]:
        groups = dict(list(spans.groupby(spans["stage"].where(spans["stage"].isin(colours), OTHERS))))
        return [
            _bars(cause, groups[cause], colours, window.width_ms)
            for cause in dict.fromkeys([*colours, OTHERS])
            if cause in groups
        ]

    headings = [
        f"<span style='font-size:14px'><b>{text(panel.title)}</b></span>   {shorten(words, 110)}"
        for panel, words in zip(window.panels, facts, strict=True)
    ]
    rows = sum(len(panel.lanes) for panel in window.panels)
    in_steps = layouts[0].loop.program.steps is not None
    made, tops = stack_panels(
        window,
        headings,
        draw_spans,
        _COLUMNS,
        window.axis_title("the first step began" if in_steps else "the trace began"),
        _TIMELINE if in_steps else _TIMELINE.replace("steps are", "is").replace("a step", "the program"),
        lane_pixels=int(np.clip(_ALL_LANES_PIXELS / rows, _LANE_PIXELS, _ROOMY_PIXELS)),
    )
    marks = []
    for panel, layout, top in zip(window.panels, layouts, tops, strict=True):
        ends = (layout.edges[1:] - panel.origin_ns) / 1e6
        ends = ends[(ends > 0) & (ends <= window.width_ms)]
        reach: dict[str, Any] = {
            "y0": top - 0.1,
            "y1": top + len(panel.lanes) + 0.25,
            "line_dash": "dot",
            "line_width": 1.5,
        }
        marks += [draw.rule(x0=x, x1=x, **reach) for x in ends if in_steps and len(ends) <= _MOST_STEP_MARKS]
    labels = [
        note
        for panel, top in zip(window.panels, tops, strict=True)
        for note in _name_gaps(panel, top, window.width_ms)
    ]
    frames = [
        {**draw.PREDICTED, "y0": top - 0.05, "y1": top + len(panel.lanes) + 0.2}
        for panel, top in zip(window.panels, tops, strict=True)
        if panel.title in predicted
    ]
    if marks:
        line = {"color": GREY, "dash": "dot", "width": 1.5}
        made.add_scatter(x=[None], y=[None], mode="lines", line=line, name="a step ends", legendrank=1003)
    return made.update_layout(
        shapes=[*made.layout.shapes, *marks, *frames],
        annotations=[*made.layout.annotations, *labels],
        xaxis_exponentformat="none",
    )


def _name_gaps(panel: Panel, top: float, width: float) -> Iterator[dict[str, Any]]:
    """A wide gap bears its cause, unless work lies within it."""
    for gap in () if panel.gaps is None else panel.gaps.itertuples():
        start, end = max(gap.start_ms, 0), min(gap.end_ms, width)
        if gap.spans == 1 and (end - start) / width * LETTERS_ACROSS * 0.95 >= len(gap.words) + 2:
            yield draw.note(text(gap.words), (start + end) / 2, top + 0.5 + gap.row, **_LABEL)


def _bars(cause: str, spans: pd.DataFrame, colours: Colours, width: float) -> go.Bar:
    seen = (spans["end_ms"].clip(upper=width) - spans["start_ms"].clip(lower=0)) / width
    return draw.span_bars(
        spans,
        colours.get(cause, OTHERS_COLOUR),
        showlegend=bool(seen.sum() >= _NOTABLE),
        text=list(map(_fit, spans["stage"], seen)),
        hovertext=list(map(_describe, spans.itertuples())),
    ).update(_style(cause, colours), width=0.8 * spans["fill"].clip(_THINNEST, 1))


def _style(cause: str, colours: Colours) -> dict[str, Any]:
    colour, name = colours.get(cause, OTHERS_COLOUR), shorten(cause, _KEY_LETTERS)
    ink = {"size": 11, "color": "white" if colour in _DARK else "black", "shadow": f"0 0 3px {colour}"}
    return {
        "name": f"<b>{name}</b>: {_GENERAL[cause][1]}" if cause in _GENERAL else f"<b>{name}</b>",
        "meta": shorten(cause, 80),
        "marker": {"color": colour},
        "textfont": ink,
        **_INSIDE,
    }


def _fit(name: str, share: float, ending: str = "") -> str:
    """As much of the name as fits a bar with that share of the plot."""
    room = int(share * LETTERS_ACROSS * 0.9) - len(ending)
    return shorten(name, room) + " " * bool(ending) + text(ending) if room >= min(len(name), 8) else ""


def _describe(span: Any) -> str:
    lines = [f"<b>{shorten(span.stage, 80)}</b>, {milliseconds(span.ms)}"]
    if span.name and span.name != span.stage:
        lines.append("the longest part is " * (span.spans > 1) + shorten(span.name, 80))
    if span.range and span.range != span.stage:
        lines.append(f"in {shorten(span.range, 80)}")
    return "<br>".join([*lines, f"{shorten(span.lane, 60)}, step {span.step}"])
