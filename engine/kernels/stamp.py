"""Reads the GPU's clock from inside a stream or a CUDA graph."""

import time

import torch
from torch import Tensor

from engine.kernels import cuda

_CALIBRATIONS = 16


def stamp(times: Tensor, index: int) -> None:
    """Write the device's time in nanoseconds to an int64 element, when the current stream gets there."""
    cuda.module("stamp", times.device).launch("stamp", 1, 1, times, index)


def clock_offset(device: torch.device) -> int:
    """What to add to a stamp to get `time.perf_counter_ns`, to within a few microseconds."""
    times = torch.zeros(_CALIBRATIONS, dtype=torch.int64, device=device)
    stream = torch.cuda.current_stream(device)
    torch.cuda.synchronize(device)
    brackets = []
    for index in range(_CALIBRATIONS):
        stamp(times, index)
        launched = time.perf_counter_ns()
        stream.synchronize()
        brackets.append((launched, time.perf_counter_ns()))
    # The quickest round trip pins its stamp most tightly.
    (before, after), stamped = min(
        zip(brackets, times.tolist(), strict=True), key=lambda x: x[0][1] - x[0][0]
    )
    return (before + after) // 2 - stamped
