"""The CUDA stream of each lane, and one beside it for chains of kernels too small to fill the GPU."""

import functools
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import torch

from engine.kernels import cuda

POOL = 32  # torch hands out so many in rotation
_taken: set[int] = set()


@functools.cache  # runs share them, since cuBLAS keeps a workspace for every stream that it meets
def lane_stream(device: torch.device, lane: Hashable) -> torch.cuda.Stream:
    """No other lane's, or a capture could take in the plan's copies."""
    for _ in range(POOL):
        stream = torch.cuda.Stream(device)
        if stream.cuda_stream not in _taken:
            break
    _taken.add(stream.cuda_stream)
    return stream


@contextmanager
def aside(device: torch.device) -> Iterator[None]:
    """After all that is on the current stream. Keep whatever these kernels use alive until `rejoin`."""
    side = _side_stream(device)
    side.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(side):
        yield


def rejoin(device: torch.device) -> None:
    torch.cuda.current_stream(device).wait_stream(_side_stream(device))


def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return lane_stream(device, ("beside", cuda.current_stream(device)))
