"""What each technique adds, as bars that each start where the last one ended."""

import math
from itertools import accumulate
from operator import mul

import pandas as pd

from engine.analysis.compare.speedups import Speedup
from engine.analysis.compare.waterfall import Step, Waterfall
from engine.report.figures import draw
from engine.report.figures.style import BLUE, GREY, RED, text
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


def waterfall_figure(chain: Waterfall) -> draw.Chart:
    """Gains multiply, so on a logarithmic axis equal gains are equally long."""
    steps = [*chain.steps, chain.whole]
    gains = [step.gain for step in steps]
    starts = [*accumulate((gain.value for gain in gains[:-2]), mul, initial=1.0), 1.0]
    names = [*(f"+ {step.technique}" for step in chain.steps), chain.whole.technique]
    table = pd.DataFrame(gains, columns=["speedup", "low", "high"]).mul(starts, axis=0)
    table = table.assign(start=starts, gain=[gain.value for gain in gains])
    table = table.set_axis(names).reset_index(names="technique")
    ends, colours, hovers = table["speedup"], list(map(_colour, gains)), list(map(_hover, steps, gains))
    opacity = [0.55] * len(chain.steps) + [0.9]
    bars = draw.row_bars(ends - starts, colours, 0.62, base=starts, marker_opacity=opacity, hovertext=hovers)
    marker = {"color": colours, "size": 6}
    dots = draw.points(
        ends, table.index, marker=marker, error_x=draw.whiskers(table, "speedup"), hovertext=hovers
    )
    low = max(min(1, *ends, *table["low"]), min(1, *ends) / _MOST_HEADROOM)
    high = min(max(1.1, *ends, *table["high"]), max(1, *ends) * _MOST_HEADROOM)
    margin = 0.04 * math.log10(high / low)
    axis = {
        "title_text": "Speedup so far (×, log scale)",
        "type": "log",
        "range": [math.log10(low) - margin, math.log10(high) + margin],
        **draw.ticks({tick: f"{tick:g}" for tick in _round_values(low, high)}),
    }
    return draw.row_chart(
        table,
        [bars, dots],
        [*names, *(f"+ {name}" for name in chain.missing)],
        14 * (len(steps) + len(chain.missing)),  # room for notes of two lines
        "Further right is better",
        showlegend=False,
        shapes=[draw.rule(x0=end, x1=end, y0=row, y1=row + 1) for row, end in enumerate(ends[:-1])],
        xaxis=axis,
        **draw.row_notes([*map(_note, gains), *["not measured"] * len(chain.missing)]),
    )


def _round_values(low: float, high: float) -> list[float]:
    """The finest ones, 1 among them, that leave room for their labels."""
    for ladder in _LADDERS:
        values = [rung * 10.0**power for power in range(-3, 5) for rung in ladder]
        if len(values := [value for value in values if low <= value <= high]) <= _MOST_TICKS:
            break
    return values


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
