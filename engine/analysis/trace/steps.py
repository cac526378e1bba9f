"""Finds where a program's steps begin and end, and which thread takes them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.trace.ranges import PROFILER_STEP, Ranges
from engine.profile.trace_profile import STEP_MARK, TraceProfile

_FEWEST_TO_SPARE_ONE = _FEWEST_RECURRING = 3


@dataclass(frozen=True)
class Steps:
    count: int | None
    """`None` where the trace shows no loop."""
    edges: dict[int, np.ndarray]
    """For each process that takes steps, the `count + 1` times between which they lie."""
    main_lanes: dict[int, str]
    """For each process with any activity on the host."""

    def number(self, process: int, times: np.ndarray) -> np.ndarray:
        """From 0; -1 before the first step, and `count` after the last. With no steps, all is in one."""
        if self.count is None:
            return np.zeros(len(times), np.int64)
        if process not in self.edges:
            return np.full(len(times), self.count)
        return np.searchsorted(self.edges[process], times, "right") - 1


def find_steps(trace: TraceProfile, ranges: Ranges) -> Steps:
    spans = trace.spans.assign(name=ranges.name[:-1], own=ranges.is_own[:-1])
    spans = spans[spans["kind"] == "range"]
    spans = spans.assign(outer=ranges.own_range[ranges.parent[spans.index]] < 0)
    # Failing a loop, the thread that runs longest is the main one.
    host = pd.concat([part[["process", "lane", "start_ns", "end_ns"]] for part in (spans, trace.calls)])
    threads = host.groupby(["process", "lane"])
    lengths = threads["end_ns"].max() - threads["start_ns"].min()
    main_lanes = dict(lengths.groupby("process").idxmax().to_list())
    edges = {}
    for process, own in spans.groupby("process"):
        if (found := _find_edges(own)) is not None and len(found[1]) > 1:
            main_lanes[process], edges[process] = found
    if not edges:
        return Steps(None, {}, main_lanes)
    count = min(map(len, edges.values())) - 1
    # The first step bears the profiler's start, and nothing says how far behind the GPU was before it.
    first = int(count >= _FEWEST_TO_SPARE_ONE)
    return Steps(
        count - first, {process: times[first : count + 1] for process, times in edges.items()}, main_lanes
    )


def _find_edges(spans: pd.DataFrame) -> tuple[str, np.ndarray] | None:
    """By the surest sign that the process gives."""
    own = spans[spans["own"]]
    if len(marks := spans[spans["stage"] == STEP_MARK]) > 1:
        return _on_one_lane(marks, "end_ns")
    if len(marks := spans[spans["stage"].str.startswith(PROFILER_STEP)]):
        lane, starts = _on_one_lane(marks, "start_ns")
        edges = np.append(starts, max(marks["end_ns"].max(), starts[-1] + 1))
        held = np.diff(np.searchsorted(np.sort(spans["start_ns"]), edges))
        # A profiler that is stopped just after `step()` leaves a last one with nothing in it.
        return lane, edges[:-1] if len(held) > 1 and 2 * held[-1] < np.median(held[:-1]) else edges
    if len(marks := own[own["stage"].str.startswith("Optimizer.step#")]) > 1:
        return _on_one_lane(marks[marks["name"] == marks["name"].value_counts().idxmin()], "end_ns")
    if (marks := own.dropna(subset="batch"))["batch"].nunique() > 1:
        busiest = (marks["end_ns"] - marks["start_ns"]).groupby(marks["lane"]).sum().idxmax()
        marks = marks[marks["lane"] == busiest].sort_values("start_ns")
        return _on_one_lane(marks[marks["batch"].ne(marks["batch"].shift()).fillna(True)], "start_ns")
    for marks in (own[own["outer"]], own):
        counts = marks["name"].value_counts(sort=False)
        if len(recurring := counts[counts >= _FEWEST_RECURRING]):
            longest = (
                (marks["end_ns"] - marks["start_ns"]).groupby(marks["name"]).sum()[recurring.index].idxmax()
            )
            return _on_one_lane(marks[marks["name"] == longest], "start_ns")
    return None


def _on_one_lane(marks: pd.DataFrame, time: str) -> tuple[str, np.ndarray]:
    lane = marks["lane"].value_counts().idxmax()
    return lane, np.unique(marks[time][marks["lane"] == lane])
