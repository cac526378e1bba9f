"""Names what each part of a program's time goes to."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.ranges import DATA_LOADER, Ranges
from engine.analysis.trace.work import GLOO, Role, Work
from engine.profile.trace_profile import LOADER, TraceProfile

LAUNCHES, PYTHON, COPIES, COMMUNICATION = "launches", "python", "copies", "communication"
GENERAL = (LOADER, LAUNCHES, PYTHON, COPIES, COMMUNICATION)
"""The other causes are the names of ranges and operators, and of kernels that lie under neither."""


def name_causes(
    trace: TraceProfile, ranges: Ranges, work: Work, parts: pd.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """An operator's name stands for its own work. Where a GPU does that, the host's part is `LAUNCHES`."""
    span, call, role = (parts[name].to_numpy() for name in ("span", "call", "role"))
    on_host, operator, own_range = role == Role.HOST, ranges.operator[span], ranges.own_range[span]
    loader, launches, python, copies, communication = range(
        len(ranges.names), len(ranges.names) + len(GENERAL)
    )
    moving = np.isin(work.role, (Role.UPLOAD, Role.DOWNLOAD))
    beside_gpu = find_host_ranges(ranges, work)[span]
    choices = [
        (role == Role.COMMUNICATION, communication),
        (np.isin(role, (Role.UPLOAD, Role.DOWNLOAD)), copies),
        (on_host & _is_loading(trace, ranges, parts), loader),
        (on_host & ranges.named(GLOO)[own_range], communication),
        (on_host & (call != NONE) & np.isin(call, work.call[moving]), copies),
        (on_host & (beside_gpu != NONE), ranges.name[beside_gpu]),
        (on_host & (call != NONE) & np.isin(call, work.call), launches),
        (parts["is_dispatch"].to_numpy() & ((call != NONE) | (operator != NONE)), launches),
        (operator != NONE, ranges.name[operator]),
        (own_range != NONE, ranges.name[own_range]),
        (~on_host, ranges.name[span]),
    ]
    conditions, values = zip(*choices, strict=True)
    # A range may bear a general cause's name.
    merged, names = pd.factorize(np.array([*ranges.names, *GENERAL], object))
    cause, used = pd.factorize(merged[np.select(conditions, values, python)])
    return cause, list(names[used])


def find_host_ranges(ranges: Ranges, work: Work) -> np.ndarray:
    """For each span, its innermost own range, if none of that name launches work on the program's GPU."""
    launching = np.zeros(len(ranges.name), bool)
    above = np.unique(ranges.parent[work.span[work.on_gpu]])
    while len(above := above[(above != NONE) & ~launching[above]]):
        launching[above] = True
        above = np.unique(ranges.parent[above])
    launches = np.isin(ranges.name, ranges.name[launching]) | ranges.named("Optimizer.")
    return np.where(launches[ranges.own_range] | ~work.on_gpu.any(), NONE, ranges.own_range)


def find_samples(trace: TraceProfile, process: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The row of `samples` that was last taken by each time, or `NONE`."""
    found = np.full(len(times), NONE)
    for number, own in trace.samples.groupby("process"):
        asked = process == number
        own = own.sort_values("time_ns", kind="stable")
        found[asked] = np.append(own.index, NONE)[np.searchsorted(own["time_ns"], times[asked], "right") - 1]
    return found


def _is_loading(trace: TraceProfile, ranges: Ranges, parts: pd.DataFrame) -> np.ndarray:
    marked = ranges.named(DATA_LOADER)
    if marked.any() or trace.samples.empty:
        return ranges.under(marked)[parts["span"]]
    # A loader of the program's own leaves no range.
    middle = ((parts["start"] + parts["end"]) // 2).to_numpy()
    return np.append(trace.samples["activity"] == LOADER, False)[
        find_samples(trace, parts["process"].to_numpy(), middle)
    ]
