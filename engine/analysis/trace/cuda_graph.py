"""What a step would be as a CUDA graph, and whether it can be one."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import Wait
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.syncs import INHERENT, READ, UPLOAD, list_syncs, name_syncs
from engine.analysis.trace.work import Role
from engine.errors import InputError
from engine.profile.trace_profile import LOADER

_MOST_OF_A_STEP = 0.75
_LAUNCH_NS = 8_000
_REMEDIES = {
    READ: "Remove it, as no-sync does, or move it after the optimiser's step.",
    UPLOAD: "Send the tensor before the step, as overlap-copies does.",
    INHERENT: "Use a mask of fixed size in place of a result whose size depends on the data.",
}


def capture_graph(loop: Loop) -> tuple[Loop, list[str]]:
    """The graph is each step's longest run of launches with no sync and no loading between them."""
    launches = loop.waits[(loop.waits["kinds"] == Wait.LAUNCH) & ~loop.waits["is_carried"]]
    launches = launches[loop["role"][launches["waiting"]] != Role.DOWNLOAD]
    launches = launches[loop["role"][launches["waiting"]] != Role.UPLOAD]
    launches = launches[loop.program.work.on_gpu[loop.parts.index[launches["waiting"]]]]
    if launches.empty:
        raise _refusal("no step launches a kernel.")
    calls = loop.program.trace.calls["name"].iloc[loop["call"][launches["waiting"]]]
    if calls.str.contains("GraphLaunch").mean() > 0.5:
        raise _refusal("most kernels are launched by a CUDA graph already.")

    syncs, causes = list_syncs(loop), loop.program.timeline.causes
    is_barrier = (np.diff(loop["step"], prepend=-1) != 0) | (np.diff(loop["lane"], prepend=-1) != 0)
    is_barrier |= np.array([cause == LOADER for cause in causes])[loop["cause"]]
    is_barrier[syncs["waiting"]] = True
    run = np.cumsum(is_barrier)  # a host's slices stand in order of time
    kernels = loop.parts.iloc[launches["waiting"]][["process", "step", "span"]].set_axis(launches.index)
    kernels = kernels.assign(run=run[launches["awaited"]], anchor=launches["awaited"])
    sizes = kernels.groupby(["process", "step", "run"]).size()
    longest = [key[-1] for key in sizes.groupby(["process", "step"]).idxmax()]
    captured = kernels[kernels["run"].isin(longest)]
    if len(captured) < _MOST_OF_A_STEP * len(kernels):
        raise _refusal(_describe_barriers(syncs, kernels))
    if not _repeats_itself(loop, captured):
        raise _refusal(
            "the steps launch different kernels or grids, and a graph replays the same ones. "
            "Pad every batch to one shape first."
        )

    edges = captured.groupby("run")["anchor"].agg(["min", "max"])
    opened, closed = (np.bincount(edges[name] + 1, minlength=len(run) + 1) for name in ("min", "max"))
    within = np.cumsum(opened - closed)[:-1] > 0
    waits, lag = loop.waits.copy(), loop["lag"].copy()
    waits.loc[captured.index, "lag"] = waits["lag"][captured.index].clip(upper=_LAUNCH_NS)
    replayed = launches["waiting"][captured.index]
    lag[replayed] = lag[replayed].clip(max=0)
    duration = np.where(within & loop["is_dispatch"], 0, loop["duration"])

    steps = captured.groupby(["process", "step"]).ngroups
    assumptions = [
        f"{len(captured) / steps:,.0f} of a step's {len(kernels) / steps:,.0f} GPU operations become one "
        "graph. They take as long as they did, and follow each other with no gap."
    ]
    if len(syncs):
        assumptions.append(
            f"A graph cannot hold a sync, so that in {name_syncs(syncs['words'])} stays, outside it."
        )
    if ms := duration[within].sum() / 1e6 / steps:
        assumptions.append(f"The host's own work between those launches, {ms:,.3g} ms a step, stays too.")
    return loop.change(waits, duration=duration, lag=lag), assumptions


def _repeats_itself(loop: Loop, captured: pd.DataFrame) -> bool:
    trace = loop.program.trace
    grids = trace.launches.set_index("span")["blocks"].reindex(captured["span"])
    what = pd.DataFrame({"name": loop.program.ranges.name[captured["span"]], "blocks": grids.array})
    hashes = pd.util.hash_pandas_object(what, index=False).set_axis(captured.index)
    signatures = hashes.groupby([captured["process"], captured["step"]]).sum()
    return all(
        own.value_counts(normalize=True).max() >= _MOST_OF_A_STEP for _, own in signatures.groupby("process")
    )


def _describe_barriers(syncs: pd.DataFrame, kernels: pd.DataFrame) -> str:
    reach = kernels.groupby(["process", "step"])["anchor"].agg(["min", "max"])
    inner = syncs.join(reach, ["process", "step"]).query("`min` < waiting <= `max`")
    if inner.empty:
        return (
            "the data loader runs between a step's kernels. Capture each part between two batches by itself."
        )
    remedies = " ".join(_REMEDIES[purpose] for purpose in inner["purpose"].unique())
    places = name_syncs(inner["words"])
    return f"a graph cannot hold a sync, and there is one amid the step's kernels, in {places}. {remedies}"


def _refusal(reason: str) -> InputError:
    return InputError(f"cuda-graph cannot apply: {reason}")
