"""Why a program's GPUs stood idle."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.idle import idle_gaps
from engine.analysis.timeline.timeline import NONE, SLOWER_WORKER, Timeline, Wait
from engine.analysis.trace.causes import COMMUNICATION, COPIES, LAUNCHES
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.syncs import UPLOAD, list_syncs
from engine.analysis.trace.work import Role
from engine.profile.trace_profile import LOADER

SLOW_RANK, PAGEABLE_COPY, OTHER_STREAM = "a slower rank", "a pageable copy", "another stream"
_MOSTLY, _NOTABLY = 0.5, 0.25


def explain_gaps(loop: Loop, timeline: Timeline, repeats: bool = False) -> pd.DataFrame:
    """A row for each gap on a GPU's stream: lane, start, end, cause, and whether an inferred wait tells that.

    `timeline` has the loop's spans, as recorded or as replayed. If it `repeats`, a lane's first gap begins
    in the lap before.
    """
    gaps, role = idle_gaps(timeline), loop["role"]
    on_gpu = np.append(loop.program.work.on_gpu, np.zeros(len(loop.program.parts), bool))[loop.parts.index]
    table = pd.DataFrame({name: getattr(gaps, name) for name in ("lane", "start", "end", "waiting")})
    table = table.assign(slow=gaps.cause == gaps.causes.index(SLOWER_WORKER))
    table = table[(table["waiting"] != NONE) & on_gpu[table["waiting"]]]
    # The wait for a launch, and the moment that the launch then takes, are one gap.
    table = table.groupby(["waiting", "slow"], as_index=False).agg(
        lane=("lane", "first"), start=("start", "min"), end=("end", "max")
    )
    is_first = (timeline.previous[table["waiting"]] == NONE) & ~table["slow"]
    left = pd.Series(timeline.end - timeline.wall).groupby(timeline.lane).max()[table["lane"]].to_numpy()
    table["start"] = table["start"].where(~is_first, left if repeats else table["end"])
    table = table[table["end"] > table["start"]]

    waiting = table["waiting"].to_numpy()
    kind, awaited = timeline.kind[waiting], role[timeline.blocker[waiting]]
    others = [awaited == Role.COMMUNICATION, np.isin(awaited, (Role.UPLOAD, Role.DOWNLOAD))]
    by_role = np.select(others, [COMMUNICATION, COPIES], OTHER_STREAM)
    cause = np.select([table["slow"], kind == Wait.EVENT], [SLOW_RANK, by_role], LAUNCHES).astype(object)
    guessed = timeline.waiting[timeline.inferred & (timeline.kinds == Wait.EVENT)]
    table = table.assign(cause=cause, inferred=(kind == Wait.EVENT) & np.isin(waiting, guessed))
    late, syncs = table[~table["slow"] & (kind == Wait.LAUNCH)], list_syncs(loop)
    woken = syncs["waiting"].to_numpy()
    syncs = syncs.assign(
        woke=timeline.start[woken], held=timeline.start[woken] - timeline.end[timeline.previous[woken]]
    )
    syncs = pd.concat([syncs.assign(woke=syncs["woke"] - timeline.wall)] * repeats + [syncs]).sort_values(
        "woke"
    )
    for process, own in late.groupby(loop["process"][late["waiting"]]):
        blamed = _blame_host(loop, timeline, own, process)
        blamed = _blame_syncs(loop, blamed, syncs[syncs["process"] == process])
        table.loc[own.index, ["cause", "inferred"]] = blamed[["cause", "inferred"]]
    return table.drop(columns="slow")


def _blame_host(loop: Loop, timeline: Timeline, gaps: pd.DataFrame, process: int) -> pd.DataFrame:
    """With what the host mostly did in each, other than launching, and the share that it `filled`."""
    gaps = gaps.sort_values("start")
    start, end = gaps["start"].to_numpy(), gaps["end"].to_numpy()
    slow = np.flatnonzero((loop["role"] == Role.HOST) & (loop["process"] == process) & ~loop["is_dispatch"])
    # The gaps of different streams may overlap, so a slice counts towards the last that began.
    gap = (np.searchsorted(start, timeline.end[slow]) - 1).clip(0)
    shared = np.minimum(end[gap], timeline.end[slow]) - np.maximum(start[gap], timeline.start[slow])
    sums = pd.Series(shared.clip(0)).groupby([gap, timeline.cause[slow]]).sum().sort_values()
    largest = sums.groupby(level=0).tail(1)
    at, code = (largest.index.get_level_values(level).to_numpy(np.int64) for level in (0, 1))
    cause, filled = np.full(len(gaps), LAUNCHES, object), np.zeros(len(gaps))
    filled[at] = largest.to_numpy() / (end - start)[at]
    cause[at] = np.where(filled[at] > _NOTABLY, np.array(timeline.causes, object)[code], LAUNCHES)
    return gaps.assign(cause=cause, filled=filled)


def _blame_syncs(loop: Loop, gaps: pd.DataFrame, syncs: pd.DataFrame) -> pd.DataFrame:
    """One that emptied the GPU is the cause, unless the host's own work would have left it idle anyway."""
    if syncs.empty:
        return gaps
    sync = syncs.iloc[np.searchsorted(syncs["woke"], gaps["start"]).clip(max=len(syncs) - 1)].set_axis(
        gaps.index
    )
    mattered = (sync["held"] > _NOTABLY * (gaps["end"] - gaps["start"])) & (gaps["cause"] != LOADER)
    caught = sync["woke"].between(gaps["start"], gaps["end"]) & (mattered | (gaps["filled"] <= _MOSTLY))
    pageable = (sync["purpose"] == UPLOAD) & loop.program.work.pageable.any()
    words = (f"{PAGEABLE_COPY} in " + sync["words"]).where(pageable, "a sync in " + sync["words"])
    return gaps.assign(cause=gaps["cause"].where(~caught, words), inferred=caught & sync["inferred"])


def sum_idle(loop: Loop, timeline: Timeline) -> dict[str, float]:
    """Cause → ms a step of a replay, on the mean process's busiest stream, the largest first."""
    computes, steps = loop["role"] == Role.COMPUTE, loop.program.steps
    if not computes.any():
        return {}
    busy = (
        pd.Series(loop["duration"][computes])
        .groupby([loop["process"][computes], timeline.lane[computes]])
        .sum()
    )
    lanes = [lane for _, lane in busy.groupby(level=0).idxmax()]
    gaps = explain_gaps(loop, timeline, repeats=steps is not None)
    gaps = gaps[gaps["lane"].isin(lanes) | (gaps["cause"] == SLOW_RANK)]
    sums = (gaps["end"] - gaps["start"]).groupby(gaps["cause"]).sum().sort_values(ascending=False)
    return {str(cause): float(ns) / 1e6 / len(lanes) / (steps or 1) for cause, ns in sums.items()}
