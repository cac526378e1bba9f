"""Lets programs start up together, which takes most of their time, and then be timed one by one."""

import fcntl
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

WARM_UP_STEPS, TIMED_STEPS = 24, 64
"""A recording skips both, so that a program's own timing is free of the profiler."""


@contextmanager
def holding_back(folder: Path) -> Iterator[None]:
    """No program gets its turn until the block ends."""
    with (folder / "turn").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_waiting(report: Path) -> bool:
    return report.exists()


def take_turn(report: Path, seconds: int) -> None:
    """It lasts until the process ends. One that hangs is ended after `seconds`, and so frees the others."""
    report.touch()
    fcntl.flock(os.open(report.with_name("turn"), os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
    signal.alarm(seconds)
