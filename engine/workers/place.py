"""This process's place among the workers, as `torchrun` or our launcher gives it. It needs no torch."""

import os
from typing import NamedTuple

FOLDER_VARIABLE = "DGNN_WORKERS_FOLDER"
"""Set by our launcher: where its workers meet. Under `torchrun` they meet at MASTER_ADDR."""


class Place(NamedTuple):
    rank: int
    size: int
    local_rank: int
    local_size: int


def place() -> Place | None:
    """`None` in a process that nothing started as a worker."""
    if not {"MASTER_ADDR", FOLDER_VARIABLE} & os.environ.keys():
        return None
    try:
        return Place(
            *(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"))
        )
    except (KeyError, ValueError):
        return None


def on_one_machine() -> bool:
    here = place()
    return here is None or here.local_size == here.size


def has_neighbours() -> bool:
    """Whether other workers share this machine."""
    here = place()
    return here is not None and here.local_size > 1


def speaks() -> bool:
    """Whether this process prints and saves results. Of several workers, only the first does."""
    here = place()
    return here is None or here.rank == 0
