"""What each technique adds, as bars that each start where the last one ended."""

import math
from itertools import accumulate
from operator import mul

import plotly.graph_objects as go

from engine.analysis.compare.speedups import Speedup
from engine.analysis.compare.waterfall import Step, Waterfall
from engine.report.figures.style import BLUE, GREY, RED, figure_by_row, row_notes, text
from engine.util.words import milliseconds

_MOST_HEADROOM = 2.0  # one wild interval would otherwise flatten every bar
_MOST_TICKS = 5
_LADDERS = (
    (1, 1.1, 1.2, 1.3, 1.5, 2, 3, 4, 5, 6, 7, 8, 9),
    (1, 1.5, 2, 3, 4, 5, 7),
    (1, 2, 3, 5, 7),
    (1, 2, 5),
    (1, 3),
    (1,),
)


def waterfall_figure(chain: Waterfall) -> go.Figure:
    """Gains multiply, so on a logarithmic axis equal gains are equally long."""
    steps = [*chain.steps, chain.whole]
    gains = [step.gain for step in steps]
    starts = [*accumulate((gain.value for gain in gains[:-2]), mul, initial=1.0), 1.0]
    ends, lows, highs = (
        [start * part for start, part in zip(starts, parts, strict=True)]
        for parts in zip(*gains, strict=True)
    )
    names = [*(f"+ {step.technique}" for step in chain.steps), chain.whole.technique]
    rows, colours = list(range(len(steps))), [_colour(gain) for gain in gains]
    shared = {"y": rows, "hovertext": list(map(_hover, steps, gains)), "hoverinfo": "text"}
    bars = go.Bar(
        name="change",
        orientation="h",
        base=starts,
        x=[end - start for start, end in zip(starts, ends, strict=True)],
        width=0.62,
        marker={"color": colours, "opacity": [0.55] * len(chain.steps) + [0.9]},
        **shared,
    )
    whiskers = {
        "array": [high - end for end, high in zip(ends, highs, strict=True)],
        "arrayminus": [end - low for end, low in zip(ends, lows, strict=True)],
    }
    points = go.Scatter(
        name="speedup so far",
        x=ends,
        mode="markers",
        marker={"color": colours, "size": 6},
        error_x={**whiskers, "color": GREY, "thickness": 1.5, "width": 4},
        **shared,
    )
    links = [
        {"type": "line", "x0": end, "x1": end, "y0": row, "y1": row + 1, "line": {"color": GREY, "width": 1}}
        for row, end in enumerate(ends[:-1])
    ]
    low = max(min(1, *ends, *lows), min(1, *ends) / _MOST_HEADROOM)
    high = min(max(1.1, *ends, *highs), max(1, *ends) * _MOST_HEADROOM)
    margin = 0.04 * math.log10(high / low)
    axis = {
        "title_text": "Speedup so far (×, log scale)",
        "type": "log",
        "range": [math.log10(low) - margin, math.log10(high) + margin],
        "tickvals": (ticks := _ticks(low, high)),
        "ticktext": [f"{tick:g}" for tick in ticks],
    }
    return figure_by_row(
        [bars, points],
        [*names, *(f"+ {name}" for name in chain.missing)],
        14 * (len(steps) + len(chain.missing)),  # room for notes of two lines
        showlegend=False,
        shapes=links,
        xaxis=axis,
        **row_notes([*map(_note, gains), *["not measured"] * len(chain.missing)]),
    )


def _ticks(low: float, high: float) -> list[float]:
    """The finest round values, 1 among them, that leave room for their labels."""
    for ladder in _LADDERS:
        ticks = [rung * 10.0**power for power in range(-3, 5) for rung in ladder]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) <= _MOST_TICKS:
            break
    return ticks


def _colour(gain: Speedup) -> str:
    return BLUE if gain.low > 1 else RED if gain.high < 1 else GREY


def _interval(gain: Speedup) -> str:
    return "no interval" if math.isnan(gain.low) else f"{gain.low:.2f} to {gain.high:.2f}"


def _note(gain: Speedup) -> str:
    word = {BLUE: "", RED: ", slower", GREY: ", unclear"}[_colour(gain)]
    return f"{gain.value:.2f}×{word}<br>{_interval(gain)}"


def _hover(step: Step, gain: Speedup) -> str:
    before, after = (f"{text(run.label)}: {milliseconds(run.ms_per_step)} a step" for run in step[1:])
    return f"<b>{step.technique}: {gain.value:.2f}×</b> ({_interval(gain)})<br>from {before}<br>to {after}"
