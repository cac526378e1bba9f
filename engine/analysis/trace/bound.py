"""What holds a program back, in a word and in a sentence."""

from typing import Literal

import numpy as np
import pandas as pd

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.timeline import LAUNCHING, START_AND_DRAIN, Timeline
from engine.analysis.trace.causes import COMMUNICATION, COPIES, LAUNCHES, PYTHON
from engine.analysis.trace.predict import Replayer
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.syncs import READ, UPLOAD, list_syncs, name_syncs
from engine.analysis.trace.work import Role
from engine.profile.trace_profile import LOADER
from engine.util.words import milliseconds

Bound = Literal["host", "launches", "synchronisation", "copies", "compute", "communication"]

_SIDES = pd.Categorical(["communication", "copies", "compute", "launches", "host"])
_HOSTS_TURN, _GPUS_TURN = 0.15, 0.25
"""Of the critical path. Host and GPU take turns if each has this much of it, and a sync lies between."""
_MOST, _LONG_WAIT = 0.75, 0.1


def list_path(loop: Loop, timeline: Timeline) -> pd.DataFrame:
    """The loop's `parts` on the critical path, under their positions in it, with `ms`, `name` and `side`."""
    path = critical_path(timeline)
    parts = loop.parts.iloc[path.spans].set_axis(path.spans)
    names = pd.Categorical(timeline.causes).take(parts["cause"])
    launching = (parts["is_dispatch"] & (names != LOADER)) | (names == LAUNCHES)
    sides = [names == COMMUNICATION, names == COPIES, parts["role"] == Role.COMPUTE, launching]
    side = _SIDES.take(np.select(sides, range(len(sides)), len(sides)))
    return parts.assign(ms=(path.end - path.start) / 1e6 / (loop.program.steps or 1), name=names, side=side)


def sum_causes(loop: Loop, timeline: Timeline) -> dict[str, float]:
    """Cause → ms a step on the critical path, the largest first. They sum to the step."""
    parts = dict(critical_path(timeline).parts)
    between = parts.pop(LAUNCHING, 0) + parts.pop(START_AND_DRAIN, 0)
    owner = (
        LAUNCHES if loop.program.work.on_gpu.any() else COMMUNICATION if COMMUNICATION in parts else PYTHON
    )
    parts[owner] = parts.get(owner, 0) + between
    ranked = sorted(parts.items(), key=lambda part: -part[1])
    return {cause: ms / (loop.program.steps or 1) for cause, ms in ranked if ms > 0}


def find_bound(replayer: Replayer, path: pd.DataFrame, lines: dict[str, float]) -> tuple[Bound, str]:
    """`lines` say where Python's time goes, the largest first."""
    loop, total = replayer.loop, replayer.ms
    sides = path.groupby("side", observed=True)["ms"].sum().rename(str)
    if loop.program.work.on_gpu.any():
        sides["launches"] = sides.get("launches", 0) + total - sides.sum()
    whole = f"each {milliseconds(total)} step" if loop.program.steps else f"the trace's {milliseconds(total)}"
    largest, share = sides.idxmax(), f"{sides.max() / total:.0%} of {whole}"
    if largest == "communication":
        return "communication", f"Communication is the bound: the collectives between ranks take {share}."
    syncs = list_syncs(loop)
    if largest == "copies":
        pageable = loop.program.work.pageable[loop.parts.index[loop["role"] != Role.HOST]].any()
        return "copies", (
            f"Copying is the bound: moving data between the host and the GPU takes {share}"
            + (", from memory that is not pinned." if pageable else ".")
        )
    on_gpu, on_host = sides.get("compute", 0), sides.get("host", 0) + sides.get("launches", 0)
    crossed = syncs[syncs["waiting"].isin(path.index)]
    if on_host >= _HOSTS_TURN * total and on_gpu >= _GPUS_TURN * total and len(syncs):
        syncs = crossed if len(crossed) else syncs
        where = name_syncs(
            syncs.sort_values("purpose", key=lambda each: ~each.isin((READ, UPLOAD)))["words"], 1
        )
        return "synchronisation", (
            f"Synchronisation is the bound: the host waits for the GPU in {where}, so the two take turns, "
            f"with {on_host / total:.0%} and {on_gpu / total:.0%} of {whole}."
        )
    if largest == "compute":
        name = path[path["side"] == largest].groupby("name", observed=True)["ms"].sum().idxmax()
        return "compute", f"The GPU's computing is the bound: it takes {share}, led by “{name}”."
    if largest == "launches":
        work = loop.parts[loop.parts["role"] == Role.COMPUTE]
        count = work["process"].nunique() * (loop.program.steps or 1) or 1
        return "launches", (
            f"Launching is the bound: the host spends {share} in the Python and the launches of "
            f"{len(work) / count:,.0f} GPU operations, which themselves take only "
            f"{milliseconds(work['duration'].sum() / 1e6 / count)}."
        )
    return "host", _blame_host(loop, path[path["role"] == Role.HOST], total, whole, lines)


def add_slow_rank(verdict: str, loop: Loop, timeline: Timeline, path: pd.DataFrame) -> str:
    """Where the others wait long for one, and that one holds most of the critical path."""
    shares = path.groupby("process")["ms"].sum() / path["ms"].sum()
    slowest = shares.idxmax()
    waits = pd.Series(timeline.start[timeline.straggler] - timeline.start).groupby(loop["process"]).sum()
    if shares.max() < _MOST or not waits.drop(slowest).mean() >= _LONG_WAIT * timeline.wall:
        return verdict
    name = next(lane for process, lane in timeline.lanes if process == slowest).partition(": ")[0]
    return f"{verdict.removesuffix('.')}, on {name}, for which the others wait."


def _blame_host(loop: Loop, path: pd.DataFrame, total: float, whole: str, lines: dict[str, float]) -> str:
    ranges, causes = loop.program.ranges, path.groupby("name", observed=True)["ms"].sum()
    name = causes.drop([LAUNCHES, COPIES, COMMUNICATION], errors="ignore").idxmax()
    ms = causes[name]
    if name == LOADER:
        return f"The data loader is the bound: waiting for batches takes {ms / total:.0%} of {whole}."
    # The program's own range says more than any one of the operators in it.
    by_range = (
        path["ms"]
        .groupby(ranges.name[ranges.own_range[path["span"]]])
        .sum()
        .drop(len(ranges.names) - 1, errors="ignore")
    )
    if len(by_range) and by_range.max() > max(ms, total / 2):
        name, ms = ranges.names[by_range.idxmax()], by_range.max()
    if name != PYTHON:
        return f"The host is the bound: “{name}” takes the most, {ms / total:.0%} of {whole}."
    where = f", most of all at {next(iter(lines))}" if lines else ""
    share = f"{ms / total:.0%} of {whole}"
    return f"The host is the bound: Python outside every range and operator takes {share}{where}."
