"""Ends a process with all its descendants."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

DYING_SECONDS = 5.0


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def find_family(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    """Those that live, and their descendants. Ask early: a process whose parent has died is nobody's."""
    family = set(filter(is_alive, processes))
    for process in list(family):
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
    return family


def kill_family(processes: Iterable[psutil.Process]) -> None:
    for process in (family := find_family(processes)):
        with suppress(psutil.Error):
            process.kill()
    wait_for_end(family, DYING_SECONDS)


def wait_for_end(processes: Collection[psutil.Process], seconds: float) -> bool:
    """Whether all ended in time. `psutil.wait_procs` takes the zombie of another parent for alive."""
    deadline = time.monotonic() + seconds
    while (alive := any(map(is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not alive
