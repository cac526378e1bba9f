"""Runs kernels beside the current stream's, for chains that are too small to fill the GPU."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from engine.kernels import cuda


@functools.cache
def _side_of(device: torch.device, _stream: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def aside(device: torch.device) -> Iterator[None]:
    """After all that is on the current stream. Keep whatever these kernels use alive until `rejoin`."""
    side = _side_of(device, cuda.current_stream(device))
    side.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(side):
        yield


def rejoin(device: torch.device) -> None:
    torch.cuda.current_stream(device).wait_stream(_side_of(device, cuda.current_stream(device)))
