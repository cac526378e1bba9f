"""What a Plotly figure draws, as a table: a row for each bar, point or cell."""

import csv
import html
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go

from engine.interop.span_csv import inert

Columns = dict[str, list[Any]]


def chart_csv(figure: go.Figure) -> str:
    """The columns are the series, the axes' titles, and the words that a point shows when hovered."""
    rows = [row for trace in figure.data for row in _rows(figure, trace)]
    used = dict.fromkeys(name for row in rows for name, cell in row.items() if cell is not None)
    names = sorted(used, key=lambda name: (name != "series", name == "details"))
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(map(inert, names))
    writer.writerows([inert(row.get(name)) for name in names] for row in rows)
    return file.getvalue()


def plain(markup: str) -> str:
    """A Plotly label without its tags and entities."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<br>", " "))).split())


def _rows(figure: go.Figure, trace: Any) -> Iterator[dict[str, Any]]:
    if "xaxis" not in trace:
        return
    columns = _cells(figure, trace) if trace.type == "heatmap" else _points(figure, trace)
    for values in zip(*columns.values(), strict=False):
        row = dict(zip(columns, map(_cell, values), strict=True))
        # A point that lacks a coordinate is a break in a line, or stands in for a legend's entry.
        if all(cell is not None for name, cell in row.items() if _is_coordinate(name)):
            yield {"series": _cell(trace.name), **row}


def _is_coordinate(name: str) -> bool:
    return name != "details" and not name.endswith((": low", ": high"))


def _points(figure: go.Figure, trace: Any) -> Columns:
    count = max(len(values) for values in ((), trace.x, trace.y) if values is not None)
    along = ("x" if trace.orientation == "h" else "y") if trace.type in ("bar", "waterfall") else None
    columns: Columns = {}
    for letter in "yx" if along == "x" else "xy":
        given = range(count) if trace[letter] is None else trace[letter]
        title, values = _on_axis(figure, trace, letter, list(given))
        title += f" ({letter})" * (title in columns)
        if letter == along and trace.type == "bar" and trace.base is not None:
            starts, lengths = (np.broadcast_to(np.array(each, float), count) for each in (trace.base, given))
            parts = {"start": starts, "end": starts + lengths, "length": lengths}
            columns |= {f"{title}: {part}": list(each) for part, each in parts.items()}
        elif letter == along and trace.type == "waterfall":
            columns |= _waterfall(trace, title, values)
        else:
            columns |= {title: values, **_interval(trace, letter, title)}
    return {**columns, "details": _details(trace, count)}


def _waterfall(trace: Any, title: str, values: list[Any]) -> Columns:
    """Plotly works out a total's bar by itself, whatever value it is given."""
    base = level = trace.base or 0
    starts, ends = [], []
    measures = ["relative"] * len(values) if trace.measure is None else trace.measure
    for value, measure in zip(values, measures, strict=False):
        starts.append(level if measure == "relative" else base)
        level = level if measure == "total" else starts[-1] + (value or 0)
        ends.append(level)
    lengths = list(np.subtract(ends, starts))
    return {f"{title}: start": starts, f"{title}: end": ends, f"{title}: length": lengths}


def _interval(trace: Any, letter: str, title: str) -> Columns:
    error = getattr(trace, f"error_{letter}", None)
    if error is None or error.array is None:
        return {}
    below = error.array if error.arrayminus is None else error.arrayminus
    values, below, above = (np.array(each, float) for each in (trace[letter], below, error.array))
    return {f"{title}: low": list(values - below), f"{title}: high": list(values + above)}


def _cells(figure: go.Figure, trace: Any) -> Columns:
    grid = np.array(trace.z, dtype=object, ndmin=2)
    columns: Columns = {}
    for letter, size, places in zip("yx", grid.shape, np.indices(grid.shape), strict=True):
        given = range(size) if trace[letter] is None else trace[letter]
        title, values = _on_axis(figure, trace, letter, list(given))
        columns[title + f" ({letter})" * (title in columns)] = [values[place] for place in places.flat]
    columns[plain(trace.colorbar.title.text or "value")] = list(grid.flat)
    words = trace.text if trace.hovertext is None else trace.hovertext
    return columns if words is None else {**columns, "details": list(np.resize(words, grid.size))}


def _on_axis(figure: go.Figure, trace: Any, letter: str, values: list[Any]) -> tuple[str, list[Any]]:
    """The axis's title, and the values; or, where those are only the places of its labels, the labels."""
    name = f"{letter}axis{(trace[f'{letter}axis'] or letter)[1:]}"
    axis = figure.layout[name] if name in figure.layout else go.layout.XAxis()
    named = any(isinstance(value, str) for value in values)
    if not named and axis.type != "log" and axis.tickvals is not None and axis.ticktext is not None:
        labels = dict(zip(axis.tickvals, axis.ticktext, strict=False))
        places = values
        if labels and (not axis.title.text or list(labels) == list(range(len(labels)))):
            places = [None if _cell(value) is None else _nearest(value, labels) for value in values]
        if named := all(place is None or place in labels for place in places):
            values = [labels.get(place) for place in places]
    return plain(axis.title.text or ("label" if named else letter)), values


def _nearest(value: float, places: Iterable[float]) -> float:
    """Points may be shifted a little from their label, to keep them apart."""
    place = min(places, key=lambda place: abs(place - value))
    return place if abs(place - value) <= 0.5 else value


def _details(trace: Any, count: int) -> list[Any]:
    for name in ("hovertext", "customdata", "text"):
        if name in trace and (given := trace[name]) is not None and len(given):
            items = [given] * count if isinstance(given, str) else [*given, *[None] * (count - len(given))]
            return [_words(item) for item in items]
    return [None] * count


def _words(item: Any) -> str:
    parts = item if isinstance(item, list | tuple | np.ndarray) else [item]
    lines = [line for part in parts if isinstance(part, str) for line in part.split("<br>")]
    return "; ".join(filter(None, lines))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return plain(value) or None
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else float(f"{value:.12g}")  # without the noise of a subtraction
    return value
