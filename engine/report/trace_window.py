"""Chooses the part of a trace that its timeline draws, and sums up the whole for an overview."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.trace_summary import TraceSummary
from engine.profile.nesting import merged, outer_first, tracks_and_depths
from engine.profile.trace_profile import HOST_KINDS, TraceProfile
from engine.report.window import MAX_SPANS

MAX_ROWS_A_LANE = 12
_COMFORTABLE_SPANS, _DEFAULT_LANES, _SLICES = 150, 24, 240


@dataclass(frozen=True, eq=False)
class TraceWindow:
    spans: pd.DataFrame
    """Those to draw, each with its `row` within its lane."""
    start_ms: float
    width_ms: float
    shortened: bool
    """Whether it is narrower than was asked, to keep to the bound on spans."""
    too_deep: int
    """Spans in the window that are not drawn, since too many others are open on their lane."""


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


def cut_trace(
    profile: TraceProfile, lanes: Sequence[str], start_ms: float, width_ms: float, max_spans: int = MAX_SPANS
) -> TraceWindow:
    spans, first = profile.spans, round(start_ms * 1e6)
    spans = spans[(spans["end_ns"] >= first) & (spans["start_ns"] <= first + width_ms * 1e6)]
    spans = spans[spans["lane"].isin(lanes)]
    starts = spans["start_ns"].to_numpy()
    shortened = len(spans) > max_spans
    if shortened:
        # Dropping spans from within the window would draw idle time that never was.
        last = max(int(np.partition(starts, max_spans)[max_spans]), first + 1)
        spans, width_ms = spans[starts < last], (last - first) / 1e6
    drawn = outer_first(spans)[:max_spans]
    rows = np.zeros(len(drawn), np.int64)
    for places in drawn.groupby("lane").indices.values():
        tracks, depths = tracks_and_depths(drawn.iloc[places])
        heights = pd.Series(depths + 1).groupby(tracks).max()
        rows[places] = (heights.cumsum() - heights).to_numpy()[tracks] + depths
    drawn = drawn.assign(row=rows)[rows < MAX_ROWS_A_LANE]
    return TraceWindow(drawn, start_ms, width_ms, shortened, len(spans) - len(drawn))


def overview(profile: TraceProfile) -> pd.DataFrame:
    """A row for each lane, and a column for the middle in ms of each slice of the trace: the share in use."""
    edges = np.linspace(0, max(profile.spans["end_ns"].max(), 1), _SLICES + 1)
    shares = {}
    for lane, parts in merged(profile.spans, "lane").groupby("lane"):
        so_far = parts["ns"].cumsum()
        times = parts[["start_ns", "end_ns"]].to_numpy().ravel()
        busy = np.interp(edges, times, np.column_stack([so_far - parts["ns"], so_far]).ravel())
        shares[lane] = np.diff(busy) / np.diff(edges)
    return pd.DataFrame.from_dict(shares, "index", columns=(edges[1:] + edges[:-1]) / 2e6)
