"""This process's rank among the workers, from the variables of torch's `env://`. It needs no torch."""

import os
from typing import NamedTuple

from engine.errors import SetupError

FOLDER_VARIABLE = "DGNN_WORKERS_FOLDER"
"""Set by our launcher: where its workers meet. Otherwise they meet at MASTER_ADDR."""


class Rank(NamedTuple):
    rank: int
    size: int
    local_ranks: range | None
    """Those on this machine. `torchrun` and our launcher give them, and a script under `srun` does not."""


def current_rank() -> Rank | None:
    """`None` in a process that nothing started as a worker."""
    given = os.environ.keys()
    if not ({"RANK", "WORLD_SIZE"} <= given and {"MASTER_ADDR", FOLDER_VARIABLE} & given):
        return None
    rank, size = _number("RANK"), _number("WORLD_SIZE")
    if rank >= size:
        raise SetupError(f"RANK is {rank}, but WORLD_SIZE is {size}. Number the workers from 0.")
    if {"LOCAL_RANK", "LOCAL_WORLD_SIZE"} <= given:
        first = rank - _number("LOCAL_RANK")
        return Rank(rank, size, range(first, first + _number("LOCAL_WORLD_SIZE")))
    return Rank(rank, size, None) if size > 1 else None  # a job of one task may start workers itself


def _number(name: str) -> int:
    if not (text := os.environ[name].strip()).isdecimal():
        raise SetupError(f"{name} is {text!r}. Set it to a whole number, or unset MASTER_ADDR to run alone.")
    return int(text)


def is_main_rank() -> bool:
    """Whether this process prints and saves results. Of several workers, only the first does."""
    here = current_rank()
    return here is None or here.rank == 0
