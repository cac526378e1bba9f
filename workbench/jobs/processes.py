"""Knows a job's processes again from another process, and ends them."""

import functools
import hashlib
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

GRACE_SECONDS = 30.0
"""How long a command that is told to stop has, to save the runs that it has finished."""
_DYING_SECONDS = 5.0


@functools.cache
def this_machine() -> str:
    """Names all that share our process ids. A host name may also be a container's, or outlast a reboot."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"))
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def identity(pid: int) -> dict[str, Any]:
    return {"pid": pid, "created": psutil.Process(pid).create_time()}


def find(known: dict[str, Any] | None) -> psutil.Process | None:
    """The process of an `identity` from this machine, if it still lives."""
    if known is not None:
        with suppress(psutil.Error):
            process = psutil.Process(known["pid"])
            # Process ids are reused, and the creation time moves a little when the clock is set.
            if abs(process.create_time() - known["created"]) < 2 and _alive(process):
                return process
    return None


def family_of(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    """They and their descendants. Ask early: a process whose parent has died is nobody's descendant."""
    family = set(processes)
    for process in list(family):
        with suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    return family


def terminate(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.terminate()


def end(leaders: list[psutil.Process], family: set[psutil.Process]) -> None:
    """Give leaders that were told to stop their grace, then kill whatever is left of their family."""
    wait_until(lambda: not any(map(_alive, leaders)), GRACE_SECONDS)
    if not any(map(_alive, leaders)):  # workers notice that, and delete their copy of the graph
        wait_until(lambda: not any(map(_alive, family)), _DYING_SECONDS)
    family = family_of(filter(_alive, family))
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: not any(map(_alive, family)), _DYING_SECONDS)


def wait_until(condition: Callable[[], bool], seconds: float) -> None:
    # `psutil.wait_procs` would wait out the whole time for a zombie that is another process's child.
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
