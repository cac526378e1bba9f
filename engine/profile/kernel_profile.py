"""A kernel profile: every attention schedule on one graph."""

import os
import sqlite3
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from engine.profile.checks import Count, build
from engine.profile.database import RunTable, read_frame, write_frame, write_meta, writing
from engine.profile.kernel_config import KernelConfig
from engine.profile.run import SPAN_COLUMNS, Machine
from engine.profile.run_checks import check_spans
from engine.profile.schedule_run import DEGREE_COLUMNS, LOAD_COLUMNS, ScheduleRun, StaticGraphInfo

_SCHEDULES = RunTable(
    "schedules",
    ScheduleRun,
    {"spans": SPAN_COLUMNS, "loads": LOAD_COLUMNS},
    json_columns=("forward_samples_ms", "train_samples_ms"),
)
_TABLES = ("schedules", "degrees")


@dataclass(kw_only=True, eq=False)
class KernelProfile:
    kind: ClassVar[str] = "kernels"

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

    machine: Machine
    created: str
    """When it was measured, in ISO 8601 and UTC."""
    command: str
    """The `dgnn kernels` command that repeats it."""
    warnings: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile whole, or leave any file at `path` as it was."""
        facts = {key: value for key, value in vars(self).items() if key not in _TABLES}
        with writing(path) as database:
            write_meta(database, {"kind": self.kind, **facts})
            _SCHEDULES.write(database, self.schedules)
            write_frame(database, "degrees", DEGREE_COLUMNS, self.degrees)

    @classmethod
    def read(cls, database: sqlite3.Connection, meta: dict[str, Any]) -> "KernelProfile":
        degrees = read_frame(database, "degrees", DEGREE_COLUMNS)
        profile = build(cls, {**meta, "schedules": _SCHEDULES.read(database), "degrees": degrees})
        if profile.chosen not in [run.name for run in profile.schedules]:
            raise ValueError(f"it has chosen {profile.chosen!r}, which is not among the schedules")
        for run in profile.schedules:
            if run.reason is None and None in (run.forward_ms, run.train_ms, run.error):
                raise ValueError(f"{run.name!r} has neither figures nor a reason")
            check_spans(run.spans, f"the spans of {run.name!r}")
        return profile
