"""A program's operators and kernels, by the time that they take in a step."""

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.analysis.trace.replay import Loop
from engine.analysis.trace.work import Role


def sum_operators(loop: Loop) -> pd.DataFrame:
    """operator, calls, host_ms, gpu_ms: the outermost ones, with all under them but their waits."""
    ranges = loop.program.ranges
    operator, on_host = ranges.operator[loop["span"]], loop["role"] == Role.HOST
    times = pd.DataFrame(
        {
            "at": operator,
            "host_ms": loop["duration"] * on_host / 1e6,
            "gpu_ms": loop["duration"] * ~on_host / 1e6,
        }
    )[operator != NONE]
    sums = times.groupby(ranges.name[times["at"]]).agg(
        calls=("at", "nunique"), host_ms=("host_ms", "sum"), gpu_ms=("gpu_ms", "sum")
    )
    sums = sums.iloc[np.argsort(-sums[["host_ms", "gpu_ms"]].max(axis=1), kind="stable")]
    return _name(sums / _count_steps(loop), ranges.names, "operator")


def sum_kernels(loop: Loop) -> pd.DataFrame:
    """kernel, calls, gpu_ms: copies and memsets too."""
    ranges, work = loop.program.ranges, loop.parts[loop.parts["role"] != Role.HOST]
    work = work[loop.program.work.on_gpu[work.index]]
    sums = (work["duration"] / 1e6).groupby(ranges.name[work["span"]]).agg(calls="size", gpu_ms="sum")
    return _name(sums.sort_values("gpu_ms", ascending=False) / _count_steps(loop), ranges.names, "kernel")


def _count_steps(loop: Loop) -> int:
    """Of all ranks, so that the figures are the mean rank's."""
    return (loop.program.steps or 1) * loop.parts["process"].nunique()


def _name(sums: pd.DataFrame, names: list[str], column: str) -> pd.DataFrame:
    return sums.set_axis(pd.Index([names[code] for code in sums.index], dtype="str")).reset_index(
        names=column
    )
