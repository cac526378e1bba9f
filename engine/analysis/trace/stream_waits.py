"""What one stream waited for on another, and which collectives of different ranks are the same."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.blocking import CLOCK_SLACK_NS
from engine.analysis.trace.work import Role, Work

_WAKING_NS = 20_000

Waits = tuple[np.ndarray, np.ndarray, bool]
"""The waiting, the awaited, and whether that is inferred."""


def find_stream_waits(process: int, calls: pd.DataFrame, work: Work) -> Iterator[Waits]:
    """`calls` are all of the process's."""
    streams = work.streams(process)
    if len(streams) < 2:
        return
    asks = calls[calls["name"].str.contains("StreamWaitEvent")]
    resolved = (asks["event_stream"] != "") & asks["event_call"].isin(calls.index)
    lanes = {work.lanes[lane][1]: lane for lane in streams}
    for (name, other), pair in asks[resolved].groupby(["stream", "event_stream"]):
        if name in lanes and other in lanes and name != other:
            recorded = np.minimum(
                calls["start_ns"][pair["event_call"]].to_numpy(), pair["start_ns"].to_numpy()
            )
            waiting = work.next_issued(lanes[name], pair["start_ns"].to_numpy())
            yield *_borne_out(work, waiting, work.last_issued(lanes[other], recorded)), False

    # Where the profiler does not say, the next launch waits for each stream that was done by then.
    times = asks["start_ns"][~resolved].to_numpy()
    own = np.flatnonzero((work.process == process) & work.on_gpu)
    own = own[np.argsort(work.issued[own], kind="stable")]
    waiting = np.append(own, NONE)[np.searchsorted(work.issued[own], times)]
    for lane in streams:
        yield *_borne_out(work, waiting, work.last_issued(lane, times)), True

    # And work that began late, just as another stream's ended, waited for that.
    free = np.where(work.lane[own - 1] == work.lane[own], work.end[own - 1] * (own > 0), 0)
    late = own[work.start[own] > np.maximum(free, work.issued[own] + CLOCK_SLACK_NS) + _WAKING_NS]
    awaited = work.last_by(process, work.end, work.start[late])
    # The kernels of a CUDA graph are all issued at once.
    earlier = (work.issued[awaited] <= work.issued[late]) & (work.start[awaited] < work.start[late])
    kept = earlier & (work.start[late] - work.end[awaited] < _WAKING_NS)
    yield *_borne_out(work, late[kept], awaited[kept]), True


def _borne_out(work: Work, waiting: np.ndarray, awaited: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = (waiting != NONE) & (awaited != NONE) & (work.lane[waiting] != work.lane[awaited])
    kept &= work.end[awaited] <= work.start[waiting]
    return waiting[kept], awaited[kept]


def match_collectives(work: Work, names: np.ndarray, step: np.ndarray, processes: int) -> np.ndarray:
    """Ranks issue theirs in one order. Where their counts differ in a step, none is matched."""
    collective, shared = np.full(len(work.span), NONE), np.flatnonzero(work.role == Role.COMMUNICATION)
    if processes < 2:
        return collective
    shared = shared[np.argsort(work.issued[shared], kind="stable")]
    parts = pd.DataFrame({"step": step[shared], "name": names[shared], "process": work.process[shared]})
    own = parts.groupby(["step", "name", "process"])
    parts = parts.assign(place=own.cumcount(), count=own["step"].transform("size"))
    groups = parts.groupby(["step", "name", "place", "count"])
    collective[shared] = np.where(groups["step"].transform("size") == processes, groups.ngroup(), NONE)
    return collective


def find_clock_offsets(work: Work, collective: np.ndarray) -> dict[int, int]:
    """How far ahead each rank's clock is. None is, unless collectives end before a rank begins them."""
    shared = collective != NONE
    parts = pd.DataFrame({name: getattr(work, name)[shared] for name in ("process", "start", "end")})
    groups = parts.groupby(collective[shared])
    if (groups["end"].min() < groups["start"].max()).mean() < 0.5 or parts.empty:
        return {}
    ahead = parts["end"] - groups["end"].transform("min")
    return dict(ahead.groupby(parts["process"]).median().astype("int64"))
