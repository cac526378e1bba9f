"""Chooses the part of a trace that its timeline draws, and sums up the whole for an overview."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from engine.analysis.trace.summary import TraceSummary
from engine.profile.checks import LARGEST
from engine.profile.nesting import merge_overlaps, outer_first, tracks_and_depths
from engine.profile.trace_profile import HOST_KINDS, TraceProfile
from engine.report.view import MAX_SPANS, Panel, Window, in_ms

MAX_ROWS_A_LANE = 12
_COMFORTABLE_SPANS, _DEFAULT_LANES, _SLICES = 150, 24, 240


def default_lanes(summary: TraceSummary) -> list[str]:
    """The busiest, in the trace's own order."""
    return list(summary.lanes.nlargest(_DEFAULT_LANES, "busy_ms").sort_index()["lane"])


def default_window(profile: TraceProfile) -> tuple[float, float]:
    """The start and width in ms of a readable stretch: from an outermost range in the middle of the loop."""
    spans = profile.spans
    starts = np.sort(spans["start_ns"].to_numpy())
    if len(spans) <= _COMFORTABLE_SPANS:
        return float(starts[0]) / 1e6, max(float(spans["end_ns"].max() - starts[0]), 1) / 1e6
    outer = np.sort(spans["start_ns"][spans["kind"].isin(HOST_KINDS) & spans["parent"].isna()])
    middle = len(starts) // 2 - _COMFORTABLE_SPANS // 2
    if len(near := outer[(outer >= starts[max(middle - _COMFORTABLE_SPANS, 0)]) & (outer <= starts[middle])]):
        middle = int(np.searchsorted(starts, near[-1]))
    last = starts[min(middle + _COMFORTABLE_SPANS, len(starts) - 1)]
    return float(starts[middle]) / 1e6, max(float(last - starts[middle]), 1000) / 1e6


def opening_window(profile: TraceProfile, summary: TraceSummary) -> Window:
    """The one that the app opens on."""
    return cut_trace(profile, default_lanes(summary), *default_window(profile))


def cut_trace(
    profile: TraceProfile, lanes: Sequence[str], start_ms: float, width_ms: float, max_spans: int = MAX_SPANS
) -> Window:
    spans, first = profile.spans, round(min(start_ms * 1e6, LARGEST))
    spans = spans[(spans["end_ns"] >= first) & (spans["start_ns"] <= first + width_ms * 1e6)]
    spans = spans[spans["lane"].isin(lanes)]
    starts = spans["start_ns"].to_numpy()
    shortened = len(spans) > max_spans
    if shortened:
        # Dropping spans from within the window would draw idle time that never was.
        last = max(int(np.partition(starts, max_spans)[max_spans]), first + 1)
        spans, width_ms = spans[starts < last], (last - first) / 1e6
    drawn = outer_first(spans)[:max_spans]
    rows, names, places = np.full(len(drawn), -1), list[tuple[int, str]](), drawn.groupby("lane").indices
    for lane in lanes:
        own = places.get(lane, [])
        tracks, depths = tracks_and_depths(drawn.iloc[own])
        heights = pd.Series(depths + 1).groupby(tracks).max()
        depths += (heights.cumsum() - heights).to_numpy()[tracks]
        rows[own] = np.where(depths < MAX_ROWS_A_LANE, len(names) + depths, -1)
        names += [(0, lane)] * min(depths.max(initial=0) + 1, MAX_ROWS_A_LANE)
    panel = Panel(profile.name, names, in_ms(drawn.assign(row=rows)[rows >= 0], first), width_ms, first)
    too_deep = len(spans) - len(panel.spans)
    return Window([panel], width_ms, len(profile.spans), shortened=shortened, too_deep=too_deep)


def overview(profile: TraceProfile) -> pd.DataFrame:
    """A row for each lane, and a column for the middle in ms of each slice of the trace: the share in use."""
    edges = np.linspace(0, max(profile.spans["end_ns"].max(), 1), _SLICES + 1)
    shares = {}
    for lane, parts in merge_overlaps(profile.spans, "lane").groupby("lane"):
        so_far = parts["ns"].cumsum()
        times = parts[["start_ns", "end_ns"]].to_numpy().ravel()
        busy = np.interp(edges, times, np.column_stack([so_far - parts["ns"], so_far]).ravel())
        shares[lane] = np.diff(busy) / np.diff(edges)
    return pd.DataFrame.from_dict(shares, "index", columns=(edges[1:] + edges[:-1]) / 2e6)
