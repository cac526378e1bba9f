"""The CUDA stream of each lane."""

import functools

import torch


@functools.cache  # runs share them, since cuBLAS keeps a workspace for every stream that it meets
def lane_stream(device: torch.device, lane: str) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
