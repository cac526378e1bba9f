"""A graph's events over time, in bins of a round width."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from engine.graphs.events import EventGraph
from engine.graphs.split import split_points
from engine.graphs.table import Remarks
from engine.graphs.windows import events_before, ticks_a_second

_MOST_BINS = 120
_DAY = 86_400
_LARGE = {"M": 10**6, "B": 10**9}
_CLOCK_UNITS = {"day": _DAY, "hour": 3600, "minute": 60, "second": 1}
_CLOCK_WIDTHS = (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, _DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)


class Activity(NamedTuple):
    """Times are dates in UTC where the graph's are dates or Unix times, and otherwise its own numbers."""

    middles: np.ndarray
    events: np.ndarray
    marks: np.ndarray
    """The times of the first event, the first of validation, the first of test, and the last."""
    width: str
    span: str
    reading: str | None
    """How the dates are known, where there are any."""


def activity(graph: EventGraph) -> Activity:
    doubts = Remarks()
    ticks, reading = ticks_a_second(graph, doubts)
    dated = not doubts.warnings
    first, last = (Fraction(str(time)) / ticks for time in graph.times[[0, -1]].tolist())
    width = _round_width((last - first) / _MOST_BINS, dated, whole=graph.times.dtype.kind != "f")
    start = math.floor(first / width) * width
    bins = math.floor((last - start) / width) + 1
    before = events_before(graph.times, start * ticks, width * ticks, bins)
    middles = float(start) + float(width) * (np.arange(bins) + 0.5)
    marks = graph.times.take([0, *split_points(graph.times), graph.events - 1], mode="clip") / ticks
    words = _on_the_clock if dated else _in_units
    return Activity(
        middles=_dates(middles) if dated else middles,
        events=np.diff(before[1:], prepend=0, append=graph.events),
        marks=_dates(marks) if dated else marks,
        width=words(width),
        span=words(last - first),
        reading=reading if dated else None,
    )


def _round_width(least: Fraction, dated: bool, whole: bool) -> Fraction:
    """Whole times get whole widths, or bins would hold unequal numbers of them and show a false rhythm."""
    if dated:
        fitting = (Fraction(width) for width in _CLOCK_WIDTHS if width >= least)
        return next(fitting, None) or _DAY * _round_width(least / _DAY, dated=False, whole=True)
    if least == 0 or (whole and least <= 1):
        return Fraction(1)
    decade = Fraction(10) ** math.floor(math.log10(least))
    return next(step * decade for step in (1, 2, 5, 10, 20) if step * decade >= least)


def _dates(seconds: np.ndarray) -> np.ndarray:
    return (seconds * 1e3).astype("datetime64[ms]")


def _on_the_clock(seconds: Fraction) -> str:
    unit = next((unit for unit, length in _CLOCK_UNITS.items() if seconds >= length), "second")
    return _in_units(seconds / _CLOCK_UNITS[unit], unit)


def _in_units(length: Fraction, unit: str = "unit") -> str:
    large = next((name for name, size in _LARGE.items() if size <= length < 1000 * size), "")
    number = float(length / _LARGE.get(large, 1))
    digits = f"{number:,.0f}" if 100 <= number < 10**6 else f"{number:.3g}"
    return f"{digits}{large} {unit}{'s' * (length != 1)}"
