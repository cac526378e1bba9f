"""Runs a program as if we were not there: it has our terminal, and gets each signal that we do, once."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Self

import psutil

from engine.errors import InputError
from engine.util.processes import wait_for_end

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
_IDLE = "import os, signal; signal.signal(signal.SIGQUIT, lambda *_: os._exit(0)); os.read(0, 1)"
_POLL_SECONDS, _DELIVERY_SECONDS, _SAVING_SECONDS = 0.2, 0.1, 30.0


class Child(ExitStack):
    def __init__(self, command: list[str], environment: Mapping[str, str], stdout: int | None) -> None:
        super().__init__()
        self._command, self._environment, self._stdout = command, environment, stdout
        self._received: set[int] = set()
        self._witness: subprocess.Popen[bytes] | None = None
        self._was_signalled = False

    def __enter__(self) -> Self:
        try:
            self._process = subprocess.Popen(
                self._command, env=self._environment, stdout=self._stdout, close_fds=False
            )
        except OSError as error:
            raise InputError(_explain_refusal(self._command[0], error)) from None
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    self.callback(signal.signal, number, signal.signal(number, self._receive))
            self.callback(self._dismiss_witness)
            self._call_witness()
        self.callback(self._wait_for_end)  # a failure of ours must not cost anyone their training
        return self

    @property
    def returncode(self) -> int:
        return self._process.wait()

    def wait(self) -> int | None:
        """The exit code, if the program ends within a moment."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_POLL_SECONDS)
        if received := set(self._received):
            self._was_signalled = True
            if self._witness is not None and not self._has_witness_died():
                self._pass_on(received)
            self._received -= received
            self._call_witness()
        return self._process.poll()

    def wait_for_orphans(self, pids: list[int]) -> None:
        """A shell dies of a signal at once, while the Python that it started is still saving."""
        if self._was_signalled:
            with suppress(psutil.Error):
                wait_for_end([psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)], _SAVING_SECONDS)

    def _wait_for_end(self) -> None:
        while self.wait() is None:
            pass

    def _receive(self, number: int, _frame: FrameType | None) -> None:
        self._received.add(number)

    def _call_witness(self) -> None:
        """Ctrl-C goes to our whole process group, and `kill` to us alone. An idle member tells which."""
        self._dismiss_witness()
        if os.name == "posix":
            self._witness = subprocess.Popen(
                [sys.executable, "-ISc", _IDLE],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def _has_witness_died(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            return self._witness is not None and self._witness.wait(_DELIVERY_SECONDS) is not None
        return False

    def _dismiss_witness(self) -> None:
        if self._witness is not None:
            self._witness.communicate()

    def _pass_on(self, numbers: set[int]) -> None:
        with suppress(psutil.Error):
            for process in _see_through_shells(psutil.Process(self._process.pid)):
                for number in numbers:
                    process.send_signal(number)


def _see_through_shells(process: psutil.Process) -> list[psutil.Process]:
    """A shell passes no signal on to the command that it is waiting for."""
    is_shell = Path(process.exe()).name in _SHELLS
    return [
        process,
        *(each for child in process.children() if is_shell for each in _see_through_shells(child)),
    ]


def _explain_refusal(program: str, error: OSError) -> str:
    if program.endswith(".py"):
        return f"Cannot start {program}: {error.strerror}. Put `python` before it."
    if " " in program:
        return f"Cannot start “{program}”: {error.strerror}. Give the command without quotes around it."
    return f"Cannot start {program}: {error.strerror}. After `--`, give the command as you would type it."
