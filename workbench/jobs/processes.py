"""Knows a job's processes again from another process, and ends them."""

import functools
import hashlib
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from engine.util.processes import DYING_SECONDS, find_family, is_alive, kill_family, wait_for_end

GRACE_SECONDS = 30.0
"""How long a command that is told to stop has, to save the runs that it has finished."""


@functools.cache
def this_machine() -> str:
    """Names all that share our process ids. A host name may also be a container's, or outlast a reboot."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii"))
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def identify(pid: int) -> dict[str, Any]:
    return {"pid": pid, "created": psutil.Process(pid).create_time()}


def find(known: dict[str, Any] | None) -> psutil.Process | None:
    """The process of which `identify` told on this machine, if it still lives."""
    if known is not None:
        with suppress(psutil.Error):
            process = psutil.Process(known["pid"])
            # Process ids are reused, and the creation time moves a little when the clock is set.
            if abs(process.create_time() - known["created"]) < 2 and is_alive(process):
                return process
    return None


def stop(leaders: list[psutil.Process], tell: Callable[[], None]) -> None:
    """`tell` the leaders to stop and give them their grace, then kill whatever is left of their family."""
    family = find_family(leaders)
    with suppress(psutil.NoSuchProcess):
        tell()
    if wait_for_end(leaders, GRACE_SECONDS):  # workers notice that, and delete their copy of the graph
        wait_for_end(family, DYING_SECONDS)
    kill_family(family)
