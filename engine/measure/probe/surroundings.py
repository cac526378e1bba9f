"""What a probe needs to know of the program and its machine."""

import gc
import os
import time
from pathlib import Path

import torch

from .findings import Findings


def may_have_gpu() -> bool:
    """Without asking CUDA, which that would start."""
    has_driver = os.name == "nt" or any(Path("/dev", name).exists() for name in ("nvidiactl", "kfd", "dxg"))
    return torch.backends.cuda.is_built() and has_driver and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def wait_for_gpu() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def find_rank(known: Findings) -> tuple[int | None, int]:
    """And how many ranks this machine has."""
    group = torch.distributed
    if group.is_available() and group.is_initialized():
        return group.get_rank(), int(os.environ.get("LOCAL_WORLD_SIZE", group.get_world_size()))
    if "LOCAL_WORLD_SIZE" in os.environ and "RANK" in os.environ:
        return int(os.environ["RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])
    return known.rank, known.local_ranks


def count_workers() -> int:
    """Of the largest DataLoader that is being read."""
    kind = torch.utils.data.dataloader._MultiProcessingDataLoaderIter
    return max(
        (getattr(each, "_num_workers", 0) for each in gc.get_referrers(kind) if type(each) is kind), default=0
    )
