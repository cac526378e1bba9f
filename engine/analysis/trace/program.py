"""A trace as a `Timeline`: the work that was handed over, the slices of each host, and all their waits."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE, Timeline, Wait
from engine.analysis.trace.causes import name_causes
from engine.analysis.trace.ranges import Ranges, read_ranges
from engine.analysis.trace.slices import cut_slices
from engine.analysis.trace.steps import Steps, find_steps
from engine.analysis.trace.stream_waits import find_clock_offsets, find_stream_waits, match_collectives
from engine.analysis.trace.work import Role, Work, read_work
from engine.profile.trace_profile import DEVICE_RANGE, WORK_KINDS, TraceProfile

_WAIT_COLUMNS = {"waiting": "int64", "awaited": "int64", "kinds": "int64", "inferred": "bool"}


@dataclass(frozen=True, eq=False)
class Program:
    trace: TraceProfile
    ranges: Ranges
    work: Work
    """The timeline begins with these, in the same positions."""
    steps: int | None
    timeline: Timeline
    parts: pd.DataFrame
    """For each span of the timeline:

    process, step, role; span, the row of the trace that it is or lies in; call, the one that it lies in or
    that launched it; asked, when the host asked for it or did it; and is_dispatch, for a host's slice
    that only launches.
    """

    @property
    def in_loop(self) -> np.ndarray:
        return self.parts["step"].between(0, (self.steps or 1) - 1).to_numpy()

    @property
    def recorded_ms(self) -> float:
        """From when all before the loop was done until all in it was: a step's share, if it has steps."""
        end, before = self.timeline.end, (self.parts["step"] < 0).to_numpy()
        begun = end[before].max() if before.any() else self.timeline.start[self.in_loop].min()
        return float(end[self.in_loop | before].max() - begun) / 1e6 / (self.steps or 1)


def why_no_waits(trace: TraceProfile) -> str | None:
    """What the trace lacks, if its waits cannot be known."""
    kinds = trace.spans["kind"]
    remedy = "So it gives no critical path, no cause for an idle gap and no prediction"
    if trace.spans.empty or not (kinds.isin(WORK_KINDS) | (kinds == "range")).any():
        return f"This trace has no ranges that nest, and no GPU work. {remedy}."
    if (kinds == DEVICE_RANGE).any():
        return (
            f"This trace times whole stages on the GPU, and has none of their kernels or launches. {remedy}. "
            "For those, record with `dgnn record`, or with operators=True."
        )
    if kinds.isin(WORK_KINDS).any() and trace.launches["call"].isna().all():
        again = (
            "Import it again from Nsight's file, or use"
            if trace.launches.empty
            else "Profile the CPU too, or use"
        )
        lack = "This trace has the GPU's work, but not the calls that launched it."
        return f"{lack} {remedy}. {again} `dgnn record`."
    return None


def read_program(trace: TraceProfile) -> Program:
    """`why_no_waits` must have nothing against it."""
    ranges = read_ranges(trace)
    steps = find_steps(trace, ranges)
    work = read_work(trace, steps.main_lanes)
    parts, waits, lanes = (
        [_list_work(work, steps)],
        [pd.DataFrame(columns=list(_WAIT_COLUMNS))],
        list(work.lanes),
    )
    for process, main_lane in steps.main_lanes.items():
        slices, first = cut_slices(trace, ranges, work, steps, process), sum(map(len, parts))
        arrays = {name: getattr(slices, name) for name in ("start", "end", "span", "call", "is_dispatch")}
        step = steps.number(process, slices.start)
        own = {"process": process, "lane": len(lanes), "role": int(Role.HOST), "asked": slices.start}
        parts.append(pd.DataFrame({**arrays, **own, "step": step}))
        lanes.append((process, main_lane))

        launched = np.flatnonzero((work.process == process) & ((work.call != NONE) | ~work.on_gpu))
        anchors = first + slices.ending_by(work.issued[launched])
        blocks = slices.blocks
        woken = first + slices.starting_from(blocks["until"].to_numpy(np.int64))
        found = [
            (launched, anchors, Wait.LAUNCH, ~work.on_gpu[launched]),
            (woken, *(blocks[name].to_numpy() for name in ("awaited", "kind", "inferred"))),
        ]
        calls = trace.calls[trace.calls["process"] == process]
        found += [
            (late, early, Wait.EVENT, guess) for late, early, guess in find_stream_waits(process, calls, work)
        ]
        waits += [pd.DataFrame(dict(zip(_WAIT_COLUMNS, columns, strict=True))) for columns in found]

    table = pd.concat(parts, ignore_index=True)
    edges = pd.concat(waits).astype(_WAIT_COLUMNS).drop_duplicates(["waiting", "awaited"])
    collective = match_collectives(
        work, ranges.name[work.span], parts[0]["step"].to_numpy(), len(steps.edges or steps.main_lanes)
    )
    ahead = table["process"].map(find_clock_offsets(work, collective)).fillna(0).to_numpy(np.int64)
    cause, causes = name_causes(trace, ranges, work, table)
    timeline = Timeline(
        causes=causes,
        lanes=lanes,
        cause=cause,
        lane=table["lane"].to_numpy(),
        start=table["start"].to_numpy() - ahead,
        end=table["end"].to_numpy() - ahead,
        collective=np.concatenate([collective, np.full(len(table) - len(collective), NONE)]),
        wall=0,
        **{name: edges[name].to_numpy() for name in _WAIT_COLUMNS},
    )
    timeline = dataclasses.replace(timeline, wall=int(timeline.end.max()))
    return Program(trace, ranges, work, steps.count, timeline, table.drop(columns=["start", "end", "lane"]))


def _list_work(work: Work, steps: Steps) -> pd.DataFrame:
    step = np.zeros(len(work.span), np.int64)
    for process in np.unique(work.process).tolist():
        step[work.process == process] = steps.number(process, work.issued[work.process == process])
    if steps.count is not None:
        # Work whose launch is not in the trace goes with that before it, and at first with no step.
        known = pd.Series(step).where((work.call != NONE) | ~work.on_gpu)
        step = known.groupby(work.lane).ffill().fillna(-1).to_numpy(np.int64)
    arrays = {
        name: getattr(work, name) for name in ("start", "end", "span", "call", "process", "lane", "role")
    }
    return pd.DataFrame({**arrays, "is_dispatch": False, "asked": work.issued, "step": step})
