"""Cuts a stream of events into snapshots, by a window that slides."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.lengths import Length, parse_length, rough_duration
from engine.graphs.snapshots import MAX_SNAPSHOTS, SnapshotSequence, empty_warnings
from engine.graphs.table import Remarks

_STRIDES_A_WINDOW = 4
_USUAL_SNAPSHOTS = 64
_UNIX_SECONDS = (10**8, 10**10)  # 1973 to 2286, so that the ranges of the units lie apart
_UNIX_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}


def check_lengths(window: str | None, stride: str | None) -> None:
    """Refuse a window or a stride that could suit no graph."""
    _parse_lengths(window, stride)


def cut_snapshots(
    graph: EventGraph, window: str | None = None, stride: str | None = None
) -> SnapshotSequence:
    """Snapshot k holds the events from k strides after the first, up to but not at one window later.

    Where windows leave no gaps, the last may reach past the end, so that every event is in one.
    """
    width, step = _fill_defaults(*_parse_lengths(window, stride), graph.events)
    remarks = Remarks(list(graph.notes), list(graph.warnings))
    cuts = _by_time(graph, width, step, remarks) if width.unit else _by_count(graph, width, step)
    bounds = cuts if width.unit else _move_before_links(cuts, graph.times)
    events = "" if width.unit else " events"
    remarks.notes.append(
        f"The events are cut into {len(bounds):,} snapshots, with a window of {width}{events} and a stride "
        f"of {step}{events}. Each event is an edge both ways."
    )
    if step.size > width.size:
        skipped = graph.events - int(np.diff(cuts).sum())
        remarks.warnings.append(
            f"--stride {step} is longer than --window {width}, so the events between windows are skipped: "
            f"{skipped:,} of {graph.events:,}."
        )
    remarks.warnings += empty_warnings(bounds)
    if graph.edge_features.shape[1]:
        remarks.notes.append("Snapshots leave out the edge features.")
    return SnapshotSequence(
        name=graph.name,
        src=graph.src,
        dst=graph.dst,
        bounds=bounds,
        cuts=cuts,
        nodes=graph.nodes,
        symmetric=True,
        node_features=graph.node_features,
        window=str(width),
        stride=str(step),
        bipartite=graph.bipartite,
        node_ids=graph.node_ids,
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
    )


def _parse_lengths(window: str | None, stride: str | None) -> tuple[Length | None, Length | None]:
    width = None if window is None else parse_length(window, "--window")
    step = None if stride is None else parse_length(stride, "--stride")
    if width and step and bool(width.unit) != bool(step.unit):
        raise InputError(
            f"--window {width} and --stride {step} mix a count of events with a duration, so windows would "
            "overlap in some places and skip events in others. Give two counts, or two durations."
        )
    return width, step


def _fill_defaults(width: Length | None, step: Length | None, events: int) -> tuple[Length, Length]:
    if step:
        return width or Length(step.amount * _STRIDES_A_WINDOW, step.unit), step
    if width:
        part = width.amount / _STRIDES_A_WINDOW
        return width, Length(part if width.unit else Decimal(max(1, int(part))), width.unit)
    count = math.ceil(events / (_USUAL_SNAPSHOTS + _STRIDES_A_WINDOW - 1))
    # A tiny graph keeps most of its events to predict.
    return Length(Decimal(max(1, min(count * _STRIDES_A_WINDOW, events // 4)))), Length(Decimal(count))


def _by_count(graph: EventGraph, width: Length, step: Length) -> np.ndarray:
    after_first = (graph.events - width.size) / step.size
    count = 1 + (math.floor(after_first) if step.size > width.size else math.ceil(after_first))
    _check_count(count, width, step, f"{graph.name} has {graph.events:,} event(s)")
    starts = np.arange(count, dtype=np.int64) * int(step.size)
    return np.stack([starts, np.minimum(starts + int(width.size), graph.events)], axis=1)


def _move_before_links(cuts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Slide each window back until it holds no event of the time at which its links to predict begin."""
    first_links = np.maximum(cuts[1:, 0], cuts[:-1, 1])
    overlaps = np.maximum(0, cuts[:-1, 1] - np.searchsorted(times, times[first_links]))
    return np.maximum(0, cuts - np.append(overlaps, 0)[:, None])


def _by_time(graph: EventGraph, width: Length, step: Length, remarks: Remarks) -> np.ndarray:
    # Through text, so that a time of 0.3 is three strides of 0.1s exactly.
    first, last = (Fraction(str(time)) for time in graph.times[[0, -1]].tolist())
    ticks, reading = ticks_a_second(graph, remarks)
    span, gaps = (last - first) / ticks, step.size > width.size
    count = math.floor((span - width.size) / step.size) + (1 if gaps else 2)
    _check_count(count, width, step, f"{graph.name} spans {rough_duration(span)}, {reading}")
    starts, ends = (
        events_before(graph.times, first + offset * ticks, step.size * ticks, count)
        for offset in (0, width.size)
    )
    if not gaps:
        ends[-1] = graph.events  # as a float, the last end may round down to the last time
    return np.stack([starts, ends], axis=1, dtype=np.int64)


def events_before(times: np.ndarray, first: Fraction, step: Fraction, count: int) -> np.ndarray:
    """How many times lie below each mark. Python's integers keep nanoseconds since 1970 exact."""
    scale = first.denominator * step.denominator
    marks = np.arange(count, dtype=object) * int(step * scale) + int(first * scale)
    if times.dtype.kind == "f":
        return np.searchsorted(times, (marks / scale).astype(np.float64))
    below = np.clip((marks - 1) // scale, -(2**63), 2**63 - 1)
    return np.searchsorted(times, below.astype(np.int64), side="right")


def ticks_a_second(graph: EventGraph, remarks: Remarks) -> tuple[int, str]:
    """The unit of the times, and the words that say how it is known."""
    if graph.in_seconds:
        return 1, "by its dates"
    first, last = graph.times[[0, -1]].tolist()
    for unit, ticks in _UNIX_UNITS.items():
        if _UNIX_SECONDS[0] * ticks <= first and last < _UNIX_SECONDS[1] * ticks:
            days = [np.datetime64(int(time // ticks), "s").astype("datetime64[D]") for time in (first, last)]
            remarks.notes.append(f"The times are taken as Unix {unit}, from {days[0]} to {days[1]}.")
            return ticks, f"taking its times as Unix {unit}"
    remarks.warnings.append(
        f"The times, {first} to {last}, are neither dates nor Unix times, so they are taken as seconds. "
        "If they are in another unit, give --window and --stride in that unit, written as s."
    )
    return 1, "taking its times as seconds (write any other unit of theirs as s)"


def _check_count(count: int, width: Length, step: Length, extent: str) -> None:
    if count > MAX_SNAPSHOTS:
        raise InputError(
            f"A stride of {step} would give {count:,} snapshots, and the limit is {MAX_SNAPSHOTS:,}: "
            f"{extent}. Give a longer --stride."
        )
    if count < 2:
        raise InputError(
            f"A window of {width} with a stride of {step} leaves no second snapshot to predict: {extent}. "
            f"Give a shorter {'--stride or ' * (step.size > width.size)}--window, or a longer graph."
        )
