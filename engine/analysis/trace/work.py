"""The work that a host hands over and does not do itself: all that its GPUs run, and Gloo's collectives."""

import functools
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from engine.analysis.timeline.timeline import NONE
from engine.profile.trace_profile import WORK_KINDS, TraceProfile

COLLECTIVE_KERNELS = ("nccl", "rccl")
GLOO = "gloo:"


class Role(IntEnum):
    HOST = 0
    COMPUTE = 1
    UPLOAD = 2
    DOWNLOAD = 3
    COMMUNICATION = 4


@dataclass(frozen=True, eq=False)
class Work:
    """In order of lane and then time. A piece of work goes by its position here."""

    lanes: list[tuple[int, str]]
    span: np.ndarray
    process: np.ndarray
    lane: np.ndarray
    start: np.ndarray
    end: np.ndarray
    role: np.ndarray
    on_gpu: np.ndarray
    call: np.ndarray
    issued: np.ndarray
    """When the host asked for it. That never falls along a lane, so no waits go round in a circle."""
    bytes: np.ndarray
    pageable: np.ndarray

    @functools.cached_property
    def _bounds(self) -> np.ndarray:
        return np.searchsorted(self.lane, np.arange(len(self.lanes) + 1))

    def streams(self, process: int) -> list[int]:
        return [
            at
            for at, (owner, _) in enumerate(self.lanes)
            if owner == process and self.on_gpu[self._bounds[at]]
        ]

    def last_issued(self, lane: int, times: np.ndarray) -> np.ndarray:
        """The lane's last that was asked for before each time, or `NONE`."""
        first, last = self._bounds[lane : lane + 2]
        count = np.searchsorted(self.issued[first:last], times)
        return np.where(count, first + count - 1, NONE)

    def next_issued(self, lane: int, times: np.ndarray) -> np.ndarray:
        first, last = self._bounds[lane : lane + 2]
        found = first + np.searchsorted(self.issued[first:last], times)
        return np.where(found < last, found, NONE)

    def last_by(self, process: int, column: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Of all the process's streams, the last whose `column` is at most each time; or `NONE`."""
        own = np.flatnonzero((self.process == process) & self.on_gpu)
        own = own[np.argsort(column[own], kind="stable")]
        return np.append(own, NONE)[np.searchsorted(column[own], times, "right") - 1]


def read_work(trace: TraceProfile, main_lanes: dict[int, str]) -> Work:
    spans = trace.spans
    is_gloo = spans["stage"].str.startswith(GLOO) & ~spans["lane"].isin(main_lanes.values())
    work = spans[spans["kind"].isin(WORK_KINDS) | is_gloo].join(trace.launches.set_index("span"))
    lane, lanes = pd.factorize(pd.MultiIndex.from_frame(work[["process", "lane"]]), sort=True)
    work = work.assign(lane=lane).sort_values(["lane", "start_ns"], kind="stable")
    stage, call = work["stage"], work["call"].to_numpy(np.int64, na_value=NONE)
    roles = {
        Role.COMMUNICATION: stage.str.startswith((*COLLECTIVE_KERNELS, GLOO)),
        Role.UPLOAD: (work["kind"] == "copy") & stage.str.endswith("Host-to-Device"),
        Role.DOWNLOAD: (work["kind"] == "copy") & stage.str.endswith("Device-to-Host"),
    }
    asked = np.where(call == NONE, work["start_ns"], np.append(trace.calls["start_ns"], 0)[call])
    return Work(
        lanes=list(lanes),
        span=work.index.to_numpy(),
        process=work["process"].to_numpy(),
        lane=work["lane"].to_numpy(),
        start=work["start_ns"].to_numpy(),
        end=work["end_ns"].to_numpy(),
        role=np.select(list(roles.values()), list(roles), Role.COMPUTE),
        on_gpu=work["kind"].isin(WORK_KINDS).to_numpy(),
        call=call,
        issued=pd.Series(asked[::-1]).groupby(work["lane"].to_numpy()[::-1]).cummin().to_numpy()[::-1],
        bytes=work["bytes"].to_numpy(np.int64, na_value=0),
        pageable=work["pageable"].fillna(0).to_numpy(bool),
    )
