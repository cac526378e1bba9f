"""A process's main thread as slices that follow one another, each in one innermost range or call."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.blocking import find_blocks, find_joins
from engine.analysis.trace.ranges import Ranges
from engine.analysis.trace.steps import Steps
from engine.analysis.trace.work import Role, Work
from engine.profile.trace_profile import TraceProfile

_DISPATCH_NS = 1_000_000
"""The most that a host spends between two launches, while launching is all that it does."""


@dataclass(frozen=True, eq=False)
class Slices:
    start: np.ndarray
    end: np.ndarray
    span: np.ndarray
    call: np.ndarray
    is_dispatch: np.ndarray
    blocks: pd.DataFrame
    """The time between `since` and `until` is in no slice."""

    def ending_by(self, times: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.end, times, "right") - 1).clip(0)

    def starting_from(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.start, times).clip(max=len(self.start) - 1)


def cut_slices(trace: TraceProfile, ranges: Ranges, work: Work, steps: Steps, process: int) -> Slices:
    """Autograd's thread counts as the main one, which stands still for as long as that works."""
    spans, calls, own = trace.spans, trace.calls, work.process == process
    is_range = (spans["process"] == process) & (spans["kind"] == "range")
    launches = work.call[own & (work.call != NONE) & (work.role == Role.COMPUTE)]
    backward = spans["lane"][is_range & spans["stage"].str.startswith("autograd::")]
    lanes = {steps.main_lanes[process], *backward.unique(), *calls["lane"][launches].unique()}
    spans, calls = spans[is_range & spans["lane"].isin(lanes)], calls[calls["lane"].isin(lanes)]
    times, in_span, in_call = _paint(spans, calls)

    blocks = find_blocks(process, calls, work)
    if len(times):
        is_computing = ranges.is_operator[in_span] & ~ranges.named("c10d::", "record_param")[in_span]
        blocks = pd.concat([blocks, find_joins(process, times, is_computing, work)], ignore_index=True)
    issued = np.unique(work.issued[own & ((work.call != NONE) | ~work.on_gpu)])
    since, until = (blocks[name].to_numpy(np.int64) for name in ("since", "until"))
    whole = [part[name] for part in (spans, calls) for name in ("start_ns", "end_ns")]
    cuts = np.sort(np.concatenate([*whole, issued, since, until, steps.edges.get(process, issued[:0])]))
    cuts = cuts[np.diff(cuts, prepend=cuts[:1] - 1) > 0]  # `np.unique` hashes, which is many times slower
    cuts = np.concatenate([cuts[:1] - 1, cuts, cuts[-1:] + 1])  # so that any moment has a slice on each side
    opened, closed = (
        np.bincount(np.searchsorted(cuts, each), minlength=len(cuts)) for each in (since, until)
    )
    moving = np.cumsum(opened - closed)[:-1] == 0
    start, end = cuts[:-1][moving], cuts[1:][moving]

    painted = np.searchsorted(times, start, "right") - 1
    on_gpu = np.unique(work.issued[own & (work.call != NONE)])
    between = np.searchsorted(on_gpu, start, "right")
    is_dispatch = (np.bincount(between, end - start)[between] <= _DISPATCH_NS) & bool(len(on_gpu))
    return Slices(
        start, end, np.append(in_span, NONE)[painted], np.append(in_call, NONE)[painted], is_dispatch, blocks
    )


def _paint(spans: pd.DataFrame, calls: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each time at which the innermost range or call changes, and what they are from then on."""
    items = pd.concat([spans.assign(call=NONE), calls.assign(span=calls["parent"])], ignore_index=True)
    items = items[items["end_ns"] > items["start_ns"]]
    start, end, span, call, parent = (
        items[name].to_numpy(np.int64, na_value=NONE)
        for name in ("start_ns", "end_ns", "span", "call", "parent")
    )
    place = np.arange(len(items))
    times = np.concatenate([end, start])
    # At one moment the ends come first, from the inside out, and then the starts, from the outside in.
    ranks = np.concatenate([-place, place]), np.concatenate([-start, -end]), np.repeat([0, 1], len(items))
    order = np.lexsort((*ranks, times))
    last = order[np.diff(times[order], append=np.iinfo(np.int64).max) > 0]
    return (
        times[last],
        np.concatenate([parent, span])[last],
        np.concatenate([np.full_like(call, NONE), call])[last],
    )
