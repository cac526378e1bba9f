"""Runs a job in its turn, and records how it ended: `python -m workbench.jobs.supervisor FOLDER`.

It is a process of its own, so that a job outlives the page and the server that started it.
"""

import ctypes
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from engine.errors import DgnnError
from engine.util.files import checkpoints_beside
from workbench.jobs import processes as job_processes
from workbench.jobs.job import EXIT_CODE, PROCESS, RESULT, Job, Request, is_active
from workbench.jobs.queue import standing_in_line

_POLL_SECONDS, _BEAT_SECONDS = 0.2, 10.0
_STOPPED = 128 + signal.SIGTERM
_PR_SET_PDEATHSIG = 1


class Supervisor:
    def __init__(self, job: Job) -> None:
        self._job, self._machine = job, job_processes.this_machine()
        host = {"machine": self._machine, "host": socket.gethostname()}
        self._record = {**job_processes.identify(os.getpid()), **host}
        self._signalled, self._last_beat = False, time.monotonic()

    def supervise(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_signalled", True))
        self._note()
        with standing_in_line(self._machine, self._job.id, is_active):
            with suppress(OSError):  # whoever started the job may have gone
                os.write(sys.stdout.fileno(), b"queued\n")
            request, code = self._job.request, self._run_in_turn()
            _remove_stray_checkpoints(request)
            self._job.write(EXIT_CODE, code)

    def _run_in_turn(self) -> int:
        if not self._wait(lambda: not self._job.ahead()):
            return _STOPPED
        self._note(started=time.time())
        for arguments in self._job.request.commands:
            if code := _STOPPED if self._must_stop() else self._run(arguments):
                return code
        return 0

    def _run(self, arguments: list[str]) -> int:
        with (self._job.folder / RESULT).open("wb") as result:
            command = psutil.Popen(
                [sys.executable, "-m", "engine", *arguments], stdout=result, preexec_fn=_stop_with_parent
            )
        self._note(command=job_processes.identify(command.pid))
        if not self._wait(lambda: command.poll() is not None):
            job_processes.stop([command], command.terminate)  # it saves first, and then ends its workers
        return int(command.wait())

    def _wait(self, finished: Callable[[], bool]) -> bool:
        """False if the job is stopped first. Meanwhile it shows other machines that it lives."""
        while not finished():
            if self._must_stop():
                return False
            if time.monotonic() - self._last_beat > _BEAT_SECONDS:
                self._last_beat = time.monotonic()
                with suppress(OSError):
                    os.utime(self._job.folder / PROCESS)
            time.sleep(_POLL_SECONDS)
        return True

    def _must_stop(self) -> bool:
        # A job whose folder was deleted has lost its place, and nobody could cancel it.
        return self._signalled or self._job.cancelled or not self._job.folder.is_dir()

    def _note(self, **facts: object) -> None:
        self._record |= facts
        self._job.write(PROCESS, self._record)


def _remove_stray_checkpoints(request: Request) -> None:
    """An evaluation that finished no run has no result, by which to resume it or to delete them."""
    given = (
        dict(word.partition("=")[::2] for word in request.commands[-1]) if request.kind == "evaluate" else {}
    )
    if "--out" in given and not (out := Path(given["--out"])).exists():
        for folder in filter(None, [checkpoints_beside(out), given.get("--save-models")]):
            shutil.rmtree(folder, ignore_errors=True)


def _stop_with_parent() -> None:
    """So that a command whose supervisor is killed saves its runs, and frees the queue."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


if __name__ == "__main__":
    try:
        Supervisor(Job(Path(sys.argv[1]))).supervise()
    except (DgnnError, OSError) as error:
        sys.exit(f"Error: {error}")
