"""Starts processes of our own, and ends one with all its descendants."""

import os
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


def own_engine() -> dict[str, str]:
    """With these, Python runs this `engine`, and not a folder of that name where the user stands."""
    folders = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    return {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(filter(None, folders))}


@contextmanager
def run_aside(module: str) -> Iterator[subprocess.Popen[bytes]]:
    """For no longer than the block. Its work only saves time, so what becomes of it does not matter."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-m", module], env=os.environ | own_engine(), stdin=quiet, stdout=quiet, stderr=quiet
    ) as process:
        try:
            yield process
        finally:
            process.kill()
