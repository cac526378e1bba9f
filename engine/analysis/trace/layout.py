"""A loop laid out in time, with each wait in words: what its timelines draw, and its exports carry."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Timeline, Wait
from engine.analysis.trace.causes import COMMUNICATION
from engine.analysis.trace.idle_causes import SLOW_RANK, explain_gaps
from engine.analysis.trace.predict import Replayer
from engine.analysis.trace.replay import Loop, as_recorded
from engine.analysis.trace.syncs import list_syncs
from engine.analysis.trace.work import Role

FULL_QUEUE = "a full queue of GPU work"
AHEAD = "being ahead of the GPU"
NO_WORK = "having no work yet, or none left"

_COLUMNS = {"lane": "int64", "start": "int64", "end": "int64", "cause": "str", "inferred": "bool"}


@dataclass(frozen=True, eq=False)
class Layout:
    loop: Loop
    timeline: Timeline
    edges: np.ndarray
    """0, when all before the loop was done, and then when each step was. A trace with no steps has one."""
    waits: pd.DataFrame
    """lane, start, end, cause, inferred: those of the hosts, and the idle gaps of the GPUs."""

    @property
    def step_ms(self) -> float:
        return max(float(self.edges[-1]), 1) / 1e6 / (len(self.edges) - 1)


def lay_out_recording(loop: Loop) -> Layout:
    timeline, program = as_recorded(loop), loop.program
    wall = max(round(program.recorded_ms * 1e6 * (program.steps or 1)), 1)
    begun = timeline.wall - wall
    return lay_out(loop, replace(timeline, start=timeline.start - begun, end=timeline.end - begun, wall=wall))


def lay_out_explained(replayer: Replayer) -> Layout:
    """The steps that the verdict speaks of: as recorded, unless the profiler's cost was taken out."""
    if replayer.program.trace.unprofiled_ms is None:
        return lay_out_recording(replayer.loop)
    return lay_out(replayer.loop, replayer.timeline)


def lay_out(loop: Loop, timeline: Timeline) -> Layout:
    """`timeline` is one lap of the loop, from 0 to its `wall`."""
    edges = np.zeros((loop.program.steps or 1) + 1, np.int64)
    np.maximum.at(edges, loop["step"] + 1, timeline.end)
    on_gpu = np.isin(loop.parts.index, np.flatnonzero(loop.program.work.on_gpu))
    ahead = _list_leads(loop, timeline, on_gpu)
    gaps = _list_gpu_gaps(loop, timeline, on_gpu & ~np.isin(timeline.lane, ahead["lane"]))
    waits = pd.concat([*gaps, ahead, *_list_host_waits(loop, timeline, on_gpu)])[list(_COLUMNS)].astype(
        _COLUMNS
    )
    waits = waits[waits["end"] > waits["start"]].sort_values(["lane", "start"], ignore_index=True)
    return Layout(loop, timeline, np.maximum.accumulate(edges), waits)


def _list_gpu_gaps(loop: Loop, timeline: Timeline, chosen: np.ndarray) -> list[pd.DataFrame]:
    gaps = explain_gaps(loop, timeline, repeats=loop.program.steps is not None)
    ends = _find_ends(timeline, chosen)
    if loop.program.steps is None:
        ends = ends.assign(cause=NO_WORK)
        return [
            gaps,
            ends.assign(start=0, end=ends["start"]),
            ends.assign(start=ends["end"], end=timeline.wall),
        ]
    # What follows a lane's last work is the start of its first gap, in the next lap.
    first = gaps[timeline.previous[gaps["waiting"]] == NONE].sort_values("start").drop_duplicates("lane")
    last = ends.assign(start=ends["end"], end=timeline.wall).drop(columns="inferred")
    return [gaps, last.merge(first[["lane", "cause", "inferred"]])]


def _list_leads(loop: Loop, timeline: Timeline, on_gpu: np.ndarray) -> pd.DataFrame:
    """A host that feeds a GPU, and a predicted stream of uploads, may finish all steps long before it."""
    feeding = (loop["role"] == Role.HOST) & np.isin(loop["process"], loop["process"][on_gpu])
    ends = _find_ends(timeline, feeding | (timeline.lane >= len(loop.program.timeline.lanes)))
    return ends.assign(start=ends["end"], end=timeline.wall, cause=AHEAD)


def _find_ends(timeline: Timeline, chosen: np.ndarray) -> pd.DataFrame:
    spans = pd.DataFrame({name: getattr(timeline, name)[chosen] for name in ("lane", "start", "end")})
    return spans.groupby("lane", as_index=False).agg({"start": "min", "end": "max"}).assign(inferred=False)


def _list_host_waits(loop: Loop, timeline: Timeline, on_gpu: np.ndarray) -> list[pd.DataFrame]:
    on_host = loop["role"] == Role.HOST
    held = loop.waits[on_host[loop.waits["waiting"]]].drop_duplicates("waiting")
    waiting = held["waiting"].to_numpy()
    others = pd.Series(np.where(held["kinds"] == Wait.BUFFER, FULL_QUEUE, COMMUNICATION), held.index)
    blocked = held[["inferred"]].assign(
        lane=timeline.lane[waiting],
        start=np.append(timeline.end, 0)[timeline.previous[waiting]],
        end=timeline.start[waiting],
        cause=("a sync in " + list_syncs(loop)["words"]).reindex(held.index).fillna(others),
    )
    shared = ~on_gpu & (timeline.collective != NONE)
    early = {"lane": timeline.lane, "start": timeline.start, "end": timeline.start[timeline.straggler]}
    return [blocked, pd.DataFrame(early)[shared].assign(cause=SLOW_RANK, inferred=False)]
