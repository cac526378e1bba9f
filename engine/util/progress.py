"""Progress on its way from one process to another, through a file."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError
from engine.util.files import replacing

Progress = Callable[[float, str], None]
"""Told the share of the work that is done, from 0 to 1, and what is happening now."""
PROGRESS_FILE_VARIABLE = "DGNN_PROGRESS_FILE"
"""Names a file to which `dgnn` copies its progress, for a parent process to follow."""

_REPEAT_SECONDS = 0.2


def throttle(report: Progress) -> Progress:
    """Passes on each new message at once, and the same one a few times a second."""
    last = (0.0, "")

    def sometimes(fraction: float, message: str) -> None:
        nonlocal last
        if message != last[1] or time.monotonic() - last[0] >= _REPEAT_SECONDS:
            last = (time.monotonic(), message)
            report(fraction, message)

    return sometimes


def write_progress(path: Path, fraction: float, message: str) -> None:
    with suppress(InputError), replacing(path, durable=False) as scratch:  # a full disk need not end the run
        scratch.write_text(json.dumps([fraction, message]), encoding="utf-8")


def read_progress(path: Path) -> tuple[float, str]:
    try:
        fraction, message = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):  # the other process has not written it yet
        return 0.0, "Starting"
    return min(max(float(fraction), 0.0), 1.0), message
