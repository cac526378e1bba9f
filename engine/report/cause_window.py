"""Cuts a few steps from laid-out loops, with their spans merged by cause, so that any trace can be drawn."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.timeline import NONE, SLOWER_WORKER
from engine.analysis.trace.idle_causes import SLOW_RANK
from engine.analysis.trace.layout import Layout
from engine.analysis.trace.work import Role
from engine.report.view import IDLE, INFERRED, MAX_SPANS, Panel, Window, follow_path

DEFAULT_STEPS, DEFAULT_LANES = 2, 12

_FEWEST_GRAINS, _MOST_GRAINS = 20, 500
_UNSEEN = 0.25
"""Of a grain. A gap this narrow would hide under the outlines of its bars."""


def name_lanes(layout: Layout) -> dict[int, str]:
    """Those that have a span: each process's host, and then its streams."""
    timeline, loop = layout.timeline, layout.loop
    lanes, first = np.unique(timeline.lane, return_index=True)
    is_host, process = loop["role"][first] == Role.HOST, loop["process"][first]
    names = {}
    for at in np.lexsort((lanes, ~is_host, process)):
        rank, thread, _ = (name := timeline.lanes[lanes[at]][1]).partition("thread ")
        names[int(lanes[at])] = f"{rank}host" if is_host[at] and thread else name
    return names


def choose_lanes(layout: Layout, most: int = DEFAULT_LANES) -> list[int]:
    """Processes with the most of the critical path come first, each with its host and busiest streams."""
    timeline, loop, path = layout.timeline, layout.loop, critical_path(layout.timeline)
    spans = pd.DataFrame({"process": loop["process"], "host": loop["role"] == Role.HOST, "critical": 0})
    spans.loc[path.spans, "critical"] = path.end - path.start
    lanes = spans.assign(busy=timeline.end - timeline.start).groupby(timeline.lane)
    lanes = lanes.agg({"process": "first", "host": "first", "critical": "sum", "busy": "sum"})
    lanes["whole"] = lanes.groupby("process")["critical"].transform("sum")
    ranked = lanes.sort_values(["whole", "process", "host", "critical", "busy"], ascending=False)
    return ranked.index[:most].tolist()


def default_width_ms(layouts: Collection[Layout]) -> float:
    """Two steps of the slowest, or all that it has."""
    slowest = max(layouts, key=lambda layout: layout.step_ms)
    return float(slowest.edges[: DEFAULT_STEPS + 1][-1]) / 1e6 or slowest.step_ms


def cut_causes(
    layouts: Mapping[str, Layout],
    first_step: int = 0,
    width_ms: float | None = None,
    lanes: Collection[int] | None = None,
) -> Window:
    """A panel under each title. By default it is `choose_lanes` that are shown."""
    width_ms = width_ms or default_width_ms(layouts.values())
    shown = [lanes or choose_lanes(each, DEFAULT_LANES // len(layouts)) for each in layouts.values()]
    grains = np.clip(MAX_SPANS // 2 // sum(map(len, shown)), _FEWEST_GRAINS, _MOST_GRAINS)
    panels = [
        _cut(title, layout, own, int(layout.edges[:-1][: first_step + 1][-1]), width_ms, width_ms / grains)
        for (title, layout), own in zip(layouts.items(), shown, strict=True)
    ]
    return Window(panels, width_ms, sum(len(each.loop.parts) for each in layouts.values()), first_step)


def _cut(
    title: str, layout: Layout, shown: Collection[int], origin: int, width: float, grain: float
) -> Panel:
    timeline, loop, ranges = layout.timeline, layout.loop, layout.loop.program.ranges
    names = {lane: name for lane, name in name_lanes(layout).items() if lane in shown}
    rows = np.full(len(timeline.lanes), NONE)
    rows[list(names)] = range(len(names))
    lanes = [(timeline.lanes[lane][0], name) for lane, name in names.items()]

    def place(lane: np.ndarray, start: np.ndarray, end: np.ndarray) -> pd.DataFrame:
        times = {"start_ms": (start - origin) / 1e6, "end_ms": (end - origin) / 1e6}
        table = pd.DataFrame({"row": rows[lane], **times})
        return table[(rows[lane] != NONE) & (end > start) & (end > origin) & (table["start_ms"] < width)]

    spans = place(timeline.lane, timeline.start, timeline.end)
    spans = _merge(spans.assign(key=timeline.cause[spans.index]), grain, _UNSEEN * grain)
    span, called = loop["span"][spans.index], np.array(ranges.names, object)
    spans = spans.assign(
        stage=np.array(timeline.causes, object)[spans["key"]],
        lane=np.array(list(names.values()), object)[spans["row"]],
        step=loop["step"][spans.index] + 1,
        name=called[
            ranges.name[np.where(loop["role"][spans.index] == Role.HOST, ranges.operator[span], span)]
        ],
        range=called[ranges.name[ranges.own_range[span]]],
        fill=spans["ms"] / (spans["end_ms"] - spans["start_ms"]),
    )

    waits = layout.waits
    gaps = place(*(waits[name].to_numpy() for name in ("lane", "start", "end")))
    gaps = _merge(
        gaps.assign(key=waits.loc[gaps.index].groupby(["cause", "inferred"]).ngroup()), grain, grain
    )
    gaps = gaps.join(waits[["cause", "inferred"]])
    gaps = gaps.assign(
        idle_ms=gaps["ms"],
        stage=np.select([gaps["cause"] == SLOW_RANK, gaps["inferred"]], [SLOWER_WORKER, INFERRED], IDLE),
        words=gaps["cause"],
        cause=list(map(_describe_gap, gaps["cause"], gaps["inferred"], gaps["spans"])),
    )
    path = follow_path(timeline, rows, origin, width)
    return Panel(title, lanes, spans, float(layout.edges[-1] - origin) / 1e6, origin, gaps, path)


def _describe_gap(cause: str, inferred: bool, count: int) -> str:
    return f"caused by {cause}" + " (inferred)" * inferred + f", in {count:,} gaps" * (count > 1)


def _merge(spans: pd.DataFrame, grain: float, reach: float) -> pd.DataFrame:
    """Bars, each under the label of its longest span, with their total `ms` and the number of `spans`.

    Those too narrow to see take the `key` that has most of their grain. Then neighbours with one key
    become one bar, if they are within `reach`.
    """
    spans = spans.assign(ms=spans["end_ms"] - spans["start_ms"]).sort_values(["row", "start_ms"])
    narrow = spans[spans["ms"] < grain]
    cell = narrow.groupby(["row", narrow["start_ms"] // grain]).ngroup()
    weight = narrow.groupby([cell, "key"])["ms"].transform("sum")
    ruler = weight.groupby(cell).idxmax()
    ruling = spans["key"].copy()
    ruling[narrow.index] = narrow["key"][ruler[cell]].to_numpy()
    in_cell = cell.reindex(spans.index).diff() == 0
    apart = (spans["start_ms"] - spans["end_ms"].shift() > reach) & ~in_cell
    bar = (apart | (ruling.diff() != 0) | (spans["row"].diff() != 0)).cumsum()
    bars = spans.groupby(bar).agg(
        row=("row", "first"),
        start_ms=("start_ms", "min"),
        end_ms=("end_ms", "max"),
        ms=("ms", "sum"),
        spans=("ms", "size"),
    )
    longest = spans["ms"].where(spans["key"] == ruling, 0).groupby(bar).idxmax()
    return bars.assign(key=ruling.groupby(bar).first()).set_axis(longest.to_numpy(np.int64))
