"""Checks of a capture's report, which also serve for one converted from another machine's `.qdstrm`."""

import subprocess
from pathlib import Path

import pandas as pd

from engine.interop.nsight import find_nsys
from tests.report.export_queries import kernel_launches, stage_ranges


def to_sqlite(report):
    export = Path(report).with_suffix(".sqlite")
    command = [find_nsys(), "export", "-t", "sqlite", "-f", "true", "-o", export, report]
    subprocess.run(command, check=True, capture_output=True)
    return export


def kernels_by_stage(export):
    """`kernel_launches`, with the stage and batch of any range that the launching thread was in."""
    ranges, launches = stage_ranges(export), kernel_launches(export)
    known = launches.dropna().astype({"thread": "int64", "launch_ns": "int64"}).sort_values("launch_ns")
    latest = pd.merge_asof(known, ranges, left_on="launch_ns", right_on="start_ns", by="thread")
    inside = latest.set_axis(known.index).query("launch_ns <= end_ns")
    return launches.join(inside[["stage", "batch"]].astype({"batch": "Int64"}))


def check_kernels_lie_under_stages(report, steps=50):
    """Returns the kernels that were launched during the steps."""
    export = to_sqlite(report)
    ranges, kernels = stage_ranges(export), kernels_by_stage(export)
    assert kernels["launch_ns"].notna().all()
    kernels = kernels[kernels["launch_ns"].between(ranges["start_ns"].min(), ranges["end_ns"].max())]
    strays = kernels[kernels["stage"].isna() | kernels["batch"].isna()]
    assert strays.empty, f"launched under no stage:\n{strays['kernel'].value_counts()}"
    for name, stage in {
        "temporal_attention_forward": "embed",
        "temporal_attention_backward": "backward",
    }.items():
        named = kernels[kernels["kernel"].str.contains(name)]
        assert set(named["stage"]) == {stage}, name
        assert set(named["batch"]) == set(range(steps)), name
    return kernels
