"""A trace: someone's own loop, from `engine.record` or Nsight Systems. It has spans, but no dependencies."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from engine.profile.checks import LARGEST, Count, require
from engine.profile.database import FrameTable
from engine.profile.run import table
from engine.profile.stored import StoredProfile

HOST_KINDS = ("range", "start-end")
"""A range is pushed and popped on one thread. A start-end range may overlap others in any way."""
WORK_KINDS = ("kernel", "copy", "memset", "graph")
"""What a GPU ran. A graph is a whole CUDA graph, where its kernels were not traced."""
DEVICE_RANGE = "device"
"""From when a stream reached the start of a recorded stage until it reached the end."""

TRACE_COLUMNS = {
    "span": "int64",  # its position in the table
    "stage": "str",  # a range's name, a kernel's short name, or a copy's direction
    "kind": "str",
    "domain": "str",  # NVTX's; empty for the default one, and for what is not a range
    "lane": "str",  # a thread or a stream, named uniquely in the trace
    "process": "int64",  # numbered from 0
    "device": "Int64",  # the GPU; missing on the host
    "start_ns": "int64",  # from the start of the first span
    "end_ns": "int64",
    "batch": "Int64",
    "bytes": "Int64",
    "parent": "Int64",  # the innermost range around it, or around its launch; always an earlier row
    "by_time": "int64",  # 1 if that range is on another thread than the launch, so only time links them
    "kernel": "Int64",  # a position in `kernels`
}
KERNEL_COLUMNS = {"kernel": "int64", "name": "str"}


@dataclass(kw_only=True, eq=False)
class TraceProfile(StoredProfile):
    kind = "trace"
    tables: ClassVar = {"spans": FrameTable(TRACE_COLUMNS), "kernels": FrameTable(KERNEL_COLUMNS)}

    name: str
    source: str
    """What made it: "record" or "nsight"."""
    spans: pd.DataFrame = field(repr=False)
    kernels: pd.DataFrame = field(repr=False, default_factory=lambda: table(KERNEL_COLUMNS))
    """Kernels' full names, which are too long to repeat in every span."""

    recorded_ns: Count | None = None
    """How long a recording's block lasted, with the time before its first stage and after its last."""

    def lanes(self) -> list[str]:
        """Each process's threads and then its streams, by their numbers."""
        first = self.spans[["lane", "process", "device"]].drop_duplicates("lane")
        padded = [re.sub("[0-9]+", lambda digits: digits[0].zfill(20), lane) for lane in first["lane"]]
        first = first.assign(padded=padded).sort_values(["process", "device", "padded"], na_position="first")
        return list(first["lane"])

    def check(self) -> None:
        spans, kernels = self.spans, self.kernels
        sound = {
            "are not numbered in order": spans["span"] == spans.index,
            "have unknown kinds": spans["kind"].isin((*HOST_KINDS, *WORK_KINDS, DEVICE_RANGE)),
            "have impossible times": spans["start_ns"].between(0, spans["end_ns"])
            & (spans["end_ns"] <= LARGEST),
            "have parents that are not earlier spans": spans["parent"].between(0, spans["span"] - 1),
            "name unknown kernels": spans["kernel"].between(0, len(kernels) - 1),
        }
        require("its spans", sound)
