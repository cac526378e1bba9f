"""The workers that share this one's cores, and those that share its GPUs."""

import os
import socket
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch

from engine.distributed.rank import current_rank
from engine.distributed.world import join


class Neighbours(NamedTuple):
    """Each holds ranks, this worker's among them."""

    cores: Sequence[int]
    gpus: Sequence[int]


def neighbours(timeout: float) -> Neighbours:
    """`torchrun` and our launcher say who they are. Workers that were started otherwise ask each other."""
    here = current_rank()
    if here is None:
        return Neighbours([0], [0])
    if here.local_ranks:
        return Neighbours(here.local_ranks, here.local_ranks)
    everyone = join(timeout).introductions(_resources())
    own = everyone[here.rank]
    machine = [rank for rank, theirs in enumerate(everyone) if theirs["host"] == own["host"]]

    def sharing(kind: str) -> list[int]:
        """A scheduler may give each task cores and GPUs of its own."""
        return [rank for rank in machine if not own[kind] or set(everyone[rank][kind]) & set(own[kind])]

    return Neighbours(sharing("cores"), sharing("gpus"))


@cache
def _resources() -> dict[str, object]:
    gpus = [str(torch.cuda.get_device_properties(gpu).uuid) for gpu in range(torch.cuda.device_count())]
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return {"host": socket.gethostname(), "cores": cores, "gpus": gpus}
