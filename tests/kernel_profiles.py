"""A made-up kernel profile with round numbers, for tests that need a GPU's five schedules."""

import numpy as np

from engine.analysis.graph.degrees import degree_bins, imbalance, load_curve
from engine.profile.kernel_config import KernelConfig
from engine.profile.kernel_profile import KernelProfile
from engine.profile.run import SPAN_COLUMNS, Machine, table
from engine.profile.schedule_run import ScheduleRun, StaticGraphInfo

DEGREES = 40_000 // np.arange(1, 10_001)
SMMF_REASON = "A row of 40,000 edges outgrows shared memory."


def made_up_schedule(name, forward_ms, train_ms, peak_bytes, loads=None):
    turn, end = round(forward_ms * 1e6), round(train_ms * 1e6)
    spans = [
        (0, "forward", 0, 1, "compute", 0, 0, turn, DEGREES.sum(), 10**9),
        (1, "backward", 0, 1, "compute", 0, turn, end, DEGREES.sum(), 3 * 10**9),
    ]
    run = ScheduleRun(
        name=name,
        error=2e-7,
        correct=True,
        forward_ms=forward_ms,
        train_ms=train_ms,
        forward_samples_ms=[forward_ms] * 3,
        train_samples_ms=[train_ms] * 3,
        speedup=40 / train_ms,
        peak_bytes=peak_bytes,
        bandwidth_share=1 / train_ms,
        spans=table(SPAN_COLUMNS, spans),
    )
    if loads is not None:
        run.imbalance, run.loads = imbalance(loads), load_curve(loads)
    return run


def made_up_kernel_profile(graph_name="made-up"):
    return KernelProfile(
        graph=StaticGraphInfo(graph_name, "0123456789abcdef", len(DEGREES), int(DEGREES.sum()), 40_000),
        config=KernelConfig(device="cuda:0", threads=4, repeats=3),
        schedules=[
            made_up_schedule("unfused", 10.0, 40.0, 8 * 10**9),
            made_up_schedule("node", 8.0, 20.0, 4 * 10**8, DEGREES),
            ScheduleRun(name="smmf", reason=SMMF_REASON),
            made_up_schedule("pmf", 3.0, 8.0, 5 * 10**8, DEGREES),
            made_up_schedule("split", 0.5, 2.0, 4 * 10**8, np.minimum(DEGREES, 64)),
        ],
        degrees=degree_bins(DEGREES),
        chosen="split",
        chosen_reason="The busiest target has 40,000 edges, so long rows are cut.",
        prepare_ms=3.0,
        forward_bytes=10**9,
        backward_bytes=3 * 10**9,
        copy_bytes_per_second=4e12,
        checked_targets=500,
        checked_edges=100_000,
        machine=Machine("Made-up CPU", 4, "Made-up GPU", "Linux x86_64", {"torch": "2.11"}),
        created="2026-01-02T03:04:05+00:00",
        command="dgnn kernels made-up",
        warnings=[],
    )
