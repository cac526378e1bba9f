"""Runs an outside program so that none of its processes outlives an interruption."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import psutil

from engine.errors import SetupError
from engine.util.processes import find_family, kill_family

_POLL_SECONDS = 0.2
_LAST_LINES = 5


def run_to_end(
    command: list[str],
    environment: Mapping[str, str],
    *,
    meanwhile: Callable[[], None] = lambda: None,
    daemon_argument: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run `command`, calling `meanwhile` a few times a second, and return its output.

    A daemon that it starts leaves the family tree, and is known by an argument that nothing else has.
    """
    family: set[psutil.Process] = set()
    with _exiting_on_signals(), _start(command, environment) as process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_POLL_SECONDS)
                    return subprocess.CompletedProcess(command, process.returncode, *output)
                family |= find_family([process])
                meanwhile()
        finally:
            if process.poll() != 0:
                kill_family({process, *family, *_find_started_with(daemon_argument)})


def last_lines(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-_LAST_LINES:]) or "it gave no reason"


def _start(command: list[str], environment: Mapping[str, str]) -> psutil.Popen:
    try:
        return psutil.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that Ctrl-C reaches only us, while the family tree is still whole
        )
    except OSError as error:
        raise SetupError(f"Cannot start {command[0]}: {error.strerror}.") from error


def _find_started_with(argument: str | None) -> set[psutil.Process]:
    if argument is None:
        return set()
    return {found for found in psutil.process_iter(["cmdline"]) if argument in (found.info["cmdline"] or ())}


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """By default these signals end Python without running any `finally`. A caller's own handlers stay."""
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in fatal if on_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
