"""A trace: someone's own program, as a profiler saw it."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

import pandas as pd

from engine.profile.checks import LARGEST, Count, Positive, require
from engine.profile.database import FrameTable
from engine.profile.run import table
from engine.profile.stored import StoredProfile

HOST_KINDS = ("range", "start-end")
"""A range is pushed and popped on one thread. A start-end range may overlap others in any way."""
WORK_KINDS = ("kernel", "copy", "memset", "graph")
"""What a GPU ran. A graph is a whole CUDA graph, where its kernels were not traced."""
DEVICE_RANGE = "device"
"""From when a stream reached the start of a recorded stage until it reached the end."""

OPERATOR = "operator"
"""The domain of a range that is one of PyTorch's operators."""
STEP_MARK = "dgnn.step"
"""The range that a recording leaves after each step of the optimiser."""
LOADER, TGN = "data loader", "TGN"
"""Two activities of a sample. The others are the classes of PyG's layers."""

TRACE_COLUMNS = {
    "span": "int64",  # its position in the table
    "stage": "str",  # a range's name, a kernel's short name, or a copy's direction
    "kind": "str",
    "domain": "str",  # NVTX's, or `OPERATOR`; empty for the default one, and for what is not a range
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
CALL_COLUMNS = {
    "call": "int64",  # its position in the table
    "name": "str",  # CUDA's or HIP's function
    "lane": "str",
    "process": "int64",
    "start_ns": "int64",
    "end_ns": "int64",
    "parent": "Int64",  # the innermost range around it
    "stream": "str",  # the lane that it waits for, or makes wait; empty where the profiler does not say
    "event_stream": "str",  # the lane on which the event that it waits for was recorded
    "event_call": "Int64",  # and the call that recorded it
}
LAUNCH_COLUMNS = {
    "span": "int64",  # each that a GPU ran, in order
    "call": "Int64",
    "blocks": "Int64",  # in a kernel's grid
    "pageable": "int64",  # 1 for a copy to or from host memory that is not pinned
}
SAMPLE_COLUMNS = {
    "process": "int64",
    "time_ns": "int64",
    "source": "str",  # the innermost line of the program's own, as "train.py:42"; empty if there is none
    "activity": "str",  # `LOADER`, `TGN` or a layer's class, if the main thread was in one
}


@dataclass(kw_only=True, eq=False)
class TraceProfile(StoredProfile):
    kind = "trace"
    tables: ClassVar = {
        "spans": FrameTable(TRACE_COLUMNS),
        "kernels": FrameTable(KERNEL_COLUMNS),
        "calls": FrameTable(CALL_COLUMNS, optional=True),
        "launches": FrameTable(LAUNCH_COLUMNS, optional=True),
        "samples": FrameTable(SAMPLE_COLUMNS, optional=True),
    }

    name: str
    source: str
    """What made it: "record", "nsight" or "torch.profiler"."""
    spans: pd.DataFrame = field(repr=False)
    kernels: pd.DataFrame = field(repr=False, default_factory=lambda: table(KERNEL_COLUMNS))
    """Kernels' full names, which are too long to repeat in every span."""
    calls: pd.DataFrame = field(repr=False, default_factory=lambda: table(CALL_COLUMNS))
    launches: pd.DataFrame = field(repr=False, default_factory=lambda: table(LAUNCH_COLUMNS))
    """With `calls`, these tell what waited for what."""
    samples: pd.DataFrame = field(repr=False, default_factory=lambda: table(SAMPLE_COLUMNS))
    """Where the program's Python was, in order of time."""

    unprofiled_ms: Positive | None = None
    """A step's time just before the profiler was started."""
    gpu_generation: Count | None = None
    """The major number of its compute capability."""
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
        calls, launches = self.calls, self.launches
        sound = {
            "are not numbered in order": calls["call"] == calls.index,
            "have impossible times": calls["start_ns"].between(-LARGEST, calls["end_ns"])
            & (calls["end_ns"] <= LARGEST),
            "name unknown spans": calls["parent"].between(0, len(spans) - 1),
            "name unknown calls": calls["event_call"].between(0, len(calls) - 1),
        }
        require("its calls", sound)
        sound = {
            "name what no GPU ran": launches["span"].isin(spans.index[spans["kind"].isin(WORK_KINDS)]),
            "name a span twice": ~launches["span"].duplicated(),
            "name unknown calls": launches["call"].between(0, len(calls) - 1),
        }
        require("its launches", sound)
