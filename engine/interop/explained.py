"""A trace's explanation as spans on lanes of their own, since that is all that other tools can show."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.trace.causes import COMMUNICATION, LAUNCHES
from engine.analysis.trace.explain import explain_trace
from engine.analysis.trace.layout import Layout, lay_out_recording
from engine.analysis.trace.work import Role
from engine.profile.trace_profile import TRACE_COLUMNS, TraceProfile

PATH, IDLE, VERDICT, ADVICE = "critical path", "idle", "verdict", "advice"
"""Their kinds."""


def explain_as_spans(trace: TraceProfile) -> pd.DataFrame:
    """Rows that go on from the trace's own `spans`, at its recorded times. None, if its waits are unknown."""
    found = explain_trace(trace)
    if found.replayer is None:
        return trace.spans[:0]
    layout = lay_out_recording(found.replayer.loop)
    said = [(VERDICT, VERDICT, found.verdict)] + [
        (ADVICE, f"{ADVICE} {number}", f"{each.title} Predicted: {each.speedup:.2f}× as fast.")
        for number, each in enumerate(found.advice, start=1)
    ]
    whole = {"process": layout.loop["process"].min(), "start": 0, "end": layout.edges[-1]}
    words = pd.DataFrame(said, columns=["kind", "lane", "stage"]).assign(**whole)
    rows = pd.concat([words, _list_path(layout), _list_waits(layout)], ignore_index=True)
    rows = rows.assign(start=rows["start"].clip(lower=0)).query("end > start")
    # A layout has one clock, which starts with the loop. Each rank's spans are stored on its own.
    loop, on_host = layout.loop, layout.loop["role"] == Role.HOST
    ahead = (
        pd.Series(loop["asked"] - layout.timeline.start)[on_host].groupby(loop["process"][on_host]).first()
    )
    shift = rows["process"].map(ahead).fillna(0).astype("int64")
    rows = rows.assign(
        span=len(trace.spans) + np.arange(len(rows)),
        start_ns=(rows["start"] + shift).clip(lower=0),
        end_ns=(rows["end"] + shift).clip(lower=0),
        domain="",
        by_time=0,
    )
    return rows.reindex(columns=list(TRACE_COLUMNS)).astype(TRACE_COLUMNS)


def _list_path(layout: Layout) -> pd.DataFrame:
    """Between two spans, it waits for a launch to take effect, or for a collective."""
    timeline, loop, path = layout.timeline, layout.loop, critical_path(layout.timeline)
    between = LAUNCHES if loop.program.work.on_gpu.any() else COMMUNICATION
    causes = np.array(timeline.causes, object)[timeline.cause[path.spans]]
    times = np.column_stack([path.start, path.end]).ravel()
    parts = pd.DataFrame(
        {
            "stage": np.column_stack([causes, np.full(len(causes), between, object)]).ravel()[:-1],
            "process": loop["process"][path.spans].repeat(2)[:-1],
            "start": times[:-1],
            "end": times[1:],
        }
    ).query("end > start")
    run = parts[["stage", "process"]].ne(parts[["stage", "process"]].shift()).any(axis=1).cumsum()
    parts = parts.groupby(run).agg({"stage": "first", "process": "first", "start": "min", "end": "max"})
    several = len(np.unique(loop["process"])) > 1
    return parts.assign(
        kind=PATH, lane=f"{PATH}, in process " + parts["process"].astype("str") if several else PATH
    )


def _list_waits(layout: Layout) -> pd.DataFrame:
    lanes, waits = pd.DataFrame(layout.timeline.lanes, columns=["process", "name"]), layout.waits
    waits = waits.join(lanes, "lane")
    stage = waits["cause"].where(~waits["inferred"], waits["cause"] + " (inferred)")
    return waits.assign(kind=IDLE, stage=stage, lane=f"{IDLE}: " + waits["name"])
