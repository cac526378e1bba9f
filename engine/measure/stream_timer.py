"""Times stages on CUDA streams with events, which need no kernel of ours, and are read only at the end."""

import time
from typing import NamedTuple

import pandas as pd
import torch
from torch.cuda import Event, Stream

from engine.profile.run import table

_COLUMNS = {"parent": "Int64", "lane": "str", "device": "Int64", "start_ns": "int64", "end_ns": "int64"}
_CALIBRATIONS = 8
_REBASE_MS = 500  # CUDA gives a difference as a float32, which is coarse over a long time


class Mark(NamedTuple):
    stream: Stream
    event: Event


class StreamTimer:
    def __init__(self) -> None:
        self.gpu: str | None = None
        self.warnings: list[str] = []
        self._timed: list[tuple[int, Mark, Mark]] = []
        self._untimed = False

    def begin(self) -> Mark | None:
        try:
            # An event that is recorded into a graph has no time, and would change the graph.
            if not torch.cuda.is_current_stream_capturing():
                stream, event = torch.cuda.current_stream(), Event(enable_timing=True)
                event.record(stream)
                return Mark(stream, event)
        except RuntimeError:
            pass  # the loop will meet the GPU's error by itself
        self._untimed = True
        return None

    def end(self, stage: int, begun: Mark) -> None:
        ended = self.begin()
        if ended and ended.stream == begun.stream:
            self._timed.append((stage, begun, ended))
        else:
            self._untimed = True

    def spans(self) -> pd.DataFrame:
        """Waits for the GPU. Times are on the clock of `perf_counter_ns`, and `parent` is the stage."""
        if self._untimed:
            self.warnings.append(
                "Some stages have no GPU time: they ran during a CUDA graph's capture, ended on another "
                "stream than they began on, or met an error of CUDA's."
            )
        try:
            if self._timed and torch.cuda.is_current_stream_capturing():
                raise RuntimeError("the recording ended during a CUDA graph's capture")
            return table(_COLUMNS, self._rows())
        except RuntimeError as error:
            self.warnings.append(f"The GPU's times could not be read: {str(error).partition(chr(10))[0]}.")
            return table(_COLUMNS)

    def _rows(self) -> list[tuple[int, str, int, int, int]]:
        timed, rows = list(self._timed), []
        streams = dict.fromkeys(begun.stream for _, begun, _ in timed)
        lanes = {stream: f"GPU {stream.device.index}, stream {n}" for n, stream in enumerate(streams)}
        bases = {stream.device: _now(stream) for stream in streams}
        self.gpu = ", ".join(dict.fromkeys(map(torch.cuda.get_device_name, bases))) or None
        for stage, (stream, first), (_, last) in reversed(timed):
            base, base_ns = bases[stream.device]
            before_ms = last.elapsed_time(base)
            end = base_ns - round(before_ms * 1e6)
            if before_ms > _REBASE_MS:
                bases[stream.device] = last, end
            length = max(round(first.elapsed_time(last) * 1e6), 0)
            rows.append((stage, lanes[stream], stream.device.index, end - length, end))
        return sorted(rows)


def _now(stream: Stream) -> tuple[Event, int]:
    """An event, and its time on the host's clock: by the try in which the host heard soonest."""
    torch.cuda.synchronize(stream.device)
    tries = []
    for _ in range(_CALIBRATIONS):
        event = Event(enable_timing=True)
        event.record(stream)
        event.synchronize()
        tries.append((event, time.perf_counter_ns()))
    base = tries[0][0]
    return base, min(heard - round(base.elapsed_time(event) * 1e6) for event, heard in tries)
