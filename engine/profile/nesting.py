"""Sorts out the spans of one lane, which in someone else's trace may nest or overlap."""

from bisect import bisect_right

import numpy as np
import pandas as pd


def outer_first(spans: pd.DataFrame) -> pd.DataFrame:
    """In time order. Of those that start together, one of no length comes first, and then the longest."""
    start, end = spans["start_ns"].to_numpy(), spans["end_ns"].to_numpy()
    return spans.iloc[np.lexsort((spans["span"].to_numpy(), -end, end > start, start))]


def nested_tracks(spans: pd.DataFrame) -> list[pd.DataFrame]:
    """Split a lane so that, within each part, any two spans are apart or one holds the other."""
    spans = outer_first(spans)
    tracks, _ = tracks_and_depths(spans)
    return [track for _, track in spans.groupby(tracks)]


def tracks_and_depths(spans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For spans in the order of `outer_first`: each one's part, and how many of that part hold it."""
    starts, ends = spans["start_ns"].to_numpy(), spans["end_ns"].to_numpy()
    tracks, depths = np.zeros((2, len(spans)), np.int64)
    if (starts[1:] >= ends[:-1]).all():
        return tracks, depths
    open_ends: list[list[int]] = [[]]
    for position, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        for track, stack in enumerate(open_ends):
            while stack and stack[-1] <= start:
                stack.pop()
            if not stack or end <= stack[-1]:
                tracks[position], depths[position] = track, len(stack)
                stack.append(end)
                break
        if open_ends[-1]:
            open_ends.append([])
    return tracks, depths


def find_enclosing(ranges: pd.DataFrame, inner: pd.DataFrame, by: str) -> pd.Series:
    """For each row of both, the label of the innermost range that holds it and has the same `by`.

    Both have `start_ns` and `end_ns`, and no label twice. Of two ranges alike, the first holds the second.
    """
    columns = [by, "start_ns", "end_ns"]
    rows = pd.concat([ranges[columns].assign(holds=True), inner[columns].assign(holds=False)])
    rows = rows.sort_values(columns, ascending=[True, True, False], kind="stable")
    found: list[int | None] = []
    labels: list[int] = []
    negated_ends: list[int] = []  # ascending, as a range is forgotten once a later one outlasts it
    group = None
    for label, key, end, holds in zip(
        rows.index.tolist(), *(rows[name].tolist() for name in (by, "end_ns", "holds")), strict=True
    ):
        if key != group:
            group, labels, negated_ends = key, [], []
        outlasting = bisect_right(negated_ends, -end)
        found.append(labels[outlasting - 1] if outlasting else None)
        if holds:
            labels[outlasting:], negated_ends[outlasting:] = [label], [-end]
    return pd.Series(found, rows.index, "Int64")


def merge_overlaps(spans: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of `by`, the same time in order with none counted twice: `start_ns`, `end_ns`, `ns`."""
    groups, starts = pd.factorize(spans[by])[0], spans["start_ns"].to_numpy()
    order = np.argsort(starts, kind="stable")
    order = order[np.argsort(groups[order], kind="stable")]
    groups = groups[order]
    reach = pd.Series(spans["end_ns"].to_numpy()[order]).groupby(groups).cummax().to_numpy()
    start = np.maximum(starts[order], np.where(np.diff(groups, prepend=-2), 0, np.roll(reach, 1)))
    return pd.DataFrame({by: spans[by].array[order], "start_ns": start, "end_ns": reach, "ns": reach - start})


def nearest_marked(parent: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each position, itself or its nearest ancestor that is marked; -1 for none, as in `parent`."""
    found = np.append(np.where(marked, np.arange(len(parent)), parent), -1)
    # Each round doubles the reach. The bound is for a damaged file, whose parents may go round in a circle.
    for _ in range(len(parent).bit_length()):
        if np.array_equal(further := found[found], found):
            break
        found = further
    return found[:-1]
