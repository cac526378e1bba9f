"""A kernel profile: every attention schedule on one graph."""

from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from engine.profile.checks import Count
from engine.profile.database import FrameTable, RunTable
from engine.profile.kernel_config import KernelConfig
from engine.profile.run import SPAN_COLUMNS
from engine.profile.run_checks import check_spans
from engine.profile.schedule_run import DEGREE_COLUMNS, LOAD_COLUMNS, ScheduleRun, StaticGraphInfo
from engine.profile.stored import StoredProfile

_SAMPLES = ("forward_samples_ms", "train_samples_ms")
_SCHEDULES = RunTable(ScheduleRun, {"spans": SPAN_COLUMNS, "loads": LOAD_COLUMNS}, json_columns=_SAMPLES)


@dataclass(kw_only=True, eq=False)
class KernelProfile(StoredProfile):
    kind = "kernels"
    tables: ClassVar = {"schedules": _SCHEDULES, "degrees": FrameTable(DEGREE_COLUMNS)}

    graph: StaticGraphInfo
    config: KernelConfig
    """Resolved: nothing in it is "auto" or `None`."""
    schedules: list[ScheduleRun]
    degrees: pd.DataFrame = field(repr=False)
    chosen: str
    chosen_reason: str
    """The schedule that `auto` picks, and why."""
    prepare_ms: float | None
    """Sorting the edges both ways and cutting them into units: once a graph, and in no other time."""
    forward_bytes: Count
    backward_bytes: Count
    """What a fused kernel must move if no cache helps it: the rows that edges gather, and those streamed."""
    copy_bytes_per_second: float
    """Read plus written, by a large copy in the same run."""
    checked_targets: Count
    checked_edges: Count
    """What the float64 reference ran on: the whole graph, or else the edges into a sample of targets."""

    def check(self) -> None:
        if self.chosen not in [run.name for run in self.schedules]:
            raise ValueError(f"it has chosen {self.chosen!r}, which is not among the schedules")
        for run in self.schedules:
            if run.reason is None and None in (run.forward_ms, run.train_ms, run.error):
                raise ValueError(f"{run.name!r} has neither figures nor a reason")
            check_spans(run.spans, f"the spans of {run.name!r}")
