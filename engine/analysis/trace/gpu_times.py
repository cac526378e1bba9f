"""What each GPU did over a whole trace."""

from dataclasses import dataclass

import pandas as pd

from engine.analysis.trace.work import COLLECTIVE_KERNELS
from engine.profile.nesting import merge_overlaps
from engine.profile.trace_profile import WORK_KINDS, TraceProfile


@dataclass(frozen=True)
class GpuTimes:
    device: int
    span_ms: float
    """From the start of its first kernel, copy or memset to the end of its last."""
    idle_ms: float
    """In which none of those ran."""
    compute_ms: float
    communication_ms: float
    """In which any of NCCL's kernels ran. Compute is the other kernels."""
    overlap_ms: float
    """In which both did."""


def measure_gpus(trace: TraceProfile) -> list[GpuTimes]:
    found = []
    for device, work in trace.spans[trace.spans["kind"].isin(WORK_KINDS)].groupby("device"):
        kernels = work[work["kind"].isin(("kernel", "graph"))]
        talks = kernels["stage"].str.startswith(COLLECTIVE_KERNELS)
        span = float(work["end_ns"].max() - work["start_ns"].min()) / 1e6
        busy, either, compute, communication = map(_cover, (work, kernels, kernels[~talks], kernels[talks]))
        overlap = max(0.0, round(compute + communication - either, 6))
        found.append(GpuTimes(int(device), span, round(span - busy, 6), compute, communication, overlap))
    return found


def _cover(work: pd.DataFrame) -> float:
    return float(merge_overlaps(work, "device")["ns"].sum()) / 1e6
