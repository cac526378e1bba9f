"""The cores and memory that this process may use, within a container's or a batch job's limits."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from engine.errors import TrainingError
from engine.util.failures import SMALLER

WORTH_ASKING_BYTES = 2**26
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The CPU affinity, or a container's quota where that is smaller."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = map(int, (_GROUPS / "cpu.max").read_text().split())
        cores = min(cores, max(1, quota // period))
    return cores


def require_free_memory(size: int, what: str) -> None:
    """Linux would grant a table that does not fit, and then kill us without a word."""
    if size >= WORTH_ASKING_BYTES and size > (free := free_bytes()):
        raise TrainingError(
            f"The host has too little memory for {what}: {size / 2**30:,.1f} GiB, with {free / 2**30:,.1f} "
            f"free. {SMALLER}"
        )


def free_bytes() -> int:
    """The machine's, or less under the limit of a container, a batch job or `ulimit -d`."""
    free: int = psutil.virtual_memory().available + psutil.swap_memory().free
    with suppress(AttributeError):  # only Linux tells these
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_DATA)[0]) != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().data)
    with suppress(OSError, IndexError):
        own = Path(Path("/proc/self/cgroup").read_text().split("0::/")[1].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                used = dict(map(str.split, (_GROUPS / group / "memory.stat").read_text().splitlines()))
                free = min(free, int((_GROUPS / group / "memory.max").read_text()) - int(used["anon"]))
    return max(0, free)
