"""Jobs: `dgnn` commands in a detached process, with all their state on disk. A machine runs one at a time."""

import dataclasses
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import psutil

import engine
from engine.errors import InputError
from engine.util.files import home, replacing
from engine.util.progress import PROGRESS_FILE_VARIABLE, read_progress
from workbench.jobs import processes as job_processes
from workbench.jobs import queue as job_queue

State = Literal["waiting", "running", "done", "failed", "cancelled"]

REQUEST, PROCESS, EXIT_CODE, RESULT = "request.json", "process.json", "exit-code.json", "result.json"
SILENT_SECONDS = 180.0
"""Another machine's job is dead once silent for so long. NFS may show a file's time a minute late."""
_PROGRESS, _CANCELLED, _LOG = "progress.json", "cancelled", "stderr.log"
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_PACKAGES = Path(engine.__file__).resolve().parent.parent
"""Where commands run. `-m` looks there first, and the user's own folder might hold another `engine`."""


@dataclass(frozen=True, kw_only=True)
class Request:
    kind: Literal["compare", "evaluate", "kernels", "capture", "download"]
    title: str
    commands: list[list[str]]
    """The arguments of each `dgnn` command. The first that fails ends the job."""
    graphs: list[list[str]] = field(default_factory=list)
    """For each graph, the arguments that read it, so that one of its runs can be captured later."""
    checks: str | None = None
    """Names the prediction that it was run to check, so that the What if page finds it again."""


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def request(self) -> Request:
        return Request(**self._read(REQUEST))

    @property
    def active(self) -> bool:
        """Whether it is waiting or running."""
        if self.other_host is None:
            return bool(self._processes())
        with suppress(OSError):
            silence = time.time() - (self.folder / PROCESS).stat().st_mtime
            return self.exit_code is None and silence < SILENT_SECONDS
        return False

    @property
    def state(self) -> State:
        # The process is looked at first: it writes its exit code before it ends.
        if self.active:
            return "waiting" if "started" not in self._record and self.ahead() else "running"
        if self.exit_code == 0:
            return "done"
        return "cancelled" if self.cancelled else "failed"

    @property
    def exit_code(self) -> int | None:
        """That of its last command; `None` until it ends, and if its supervisor was killed."""
        return self._read(EXIT_CODE)

    @property
    def cancelled(self) -> bool:
        """Whether it was asked to stop."""
        return (self.folder / _CANCELLED).exists()

    @property
    def other_host(self) -> str | None:
        """The name of its machine, unless that is this one. Its process ids then mean nothing here."""
        record, here = self._record, job_processes.this_machine()
        return None if record.get("machine", here) == here else str(record["host"])

    def ahead(self) -> list["Job"]:
        """The jobs that it waits for, with the running one first."""
        ids = job_queue.list_ids(self._record.get("machine", ""))
        return _find_active(takewhile(lambda other: other != self.id, ids))

    @property
    def elapsed_seconds(self) -> float:
        """Since its turn came."""
        return max(0.0, time.time() - self._record.get("started", time.time()))

    @property
    def progress(self) -> tuple[float, str]:
        return read_progress(self.folder / _PROGRESS)

    @property
    def result(self) -> dict[str, Any]:
        """What the last command printed for `--json`."""
        return self._read(RESULT) or {}

    @property
    def error(self) -> str:
        """Why the job failed."""
        log = self.folder / _LOG
        text = log.read_text(encoding="utf-8", errors="replace").strip() if log.exists() else ""
        code = self.exit_code
        if code is not None and code - 128 in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            return f"Something outside the app stopped it, with signal {code - 128}."
        if message := re.search(r"^Error: (.*)", text, re.MULTILINE | re.DOTALL):
            return message[1]
        if code is None or code < 0:
            cause = "Its process was killed" + (f" by signal {-code}" if code else "")
            return f"{cause}. If the machine ran out of memory, choose a smaller graph or batch."
        last_line = text.rpartition("\n")[2]
        return f"{last_line} (exit code {code}; the whole output is in {log})".strip()

    def cancel(self) -> None:
        """Return once its processes have saved what they can, and ended. Another machine's are only asked."""
        if not self.active:
            return
        processes = self._processes()

        def tell() -> None:
            # The supervisor tells the command: once, and whatever becomes of this process.
            try:
                (self.folder / _CANCELLED).touch()
            except OSError:  # the disk is full
                for process in processes[:1]:
                    process.terminate()

        job_processes.stop(processes, tell)

    def write(self, name: str, value: object) -> None:
        with replacing(self.folder / name) as scratch:
            scratch.write_text(json.dumps(value), encoding="utf-8")

    @property
    def _record(self) -> dict[str, Any]:
        return self._read(PROCESS) or {}

    def _processes(self) -> list[psutil.Process]:
        """Its supervisor and its command, if they live on this machine."""
        record = self._record
        known = [record, record.get("command")] if record and self.other_host is None else []
        return [process for process in map(job_processes.find, known) if process is not None]

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None


def new_id() -> str:
    """Ids sort by time, and also name what the job makes."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


def find_job(job_id: str) -> Job | None:
    """The id may come from a URL, so it is checked before it becomes a path."""
    folder = home("jobs") / job_id
    return Job(folder) if _ID.fullmatch(job_id) and (folder / PROCESS).is_file() else None


def is_active(job_id: str) -> bool:
    return (job := find_job(job_id)) is not None and job.active


def _find_active(ids: Iterable[str]) -> list[Job]:
    return [Job(home("jobs") / job_id) for job_id in ids if is_active(job_id)]


def active_jobs() -> list[Job]:
    """This machine's queue: the job that is running, then those that wait."""
    return _find_active(job_queue.list_ids(job_processes.this_machine()))


def running_job() -> Job | None:
    return next(iter(active_jobs()), None)


def run_now(arguments: list[str]) -> None:
    """For a `dgnn` command so short that a page waits for it. The app itself never loads torch."""
    command = [sys.executable, "-m", "engine", *arguments]
    ended = subprocess.run(
        command, cwd=_PACKAGES, env=_environment(), capture_output=True, encoding="utf-8", errors="replace"
    )
    if ended.returncode:
        raise InputError(ended.stderr.rpartition("Error: ")[2].strip())


def _environment() -> dict[str, str]:
    return {**os.environ, "DGNN_HOME": str(home("")), "PYTHONIOENCODING": "utf-8", "TTY_COMPATIBLE": "0"}


def start_job(job_id: str, request: Request) -> Job:
    """Return once the job has its place in the queue."""
    job = Job(home("jobs") / job_id)
    try:
        job.folder.mkdir()
        job.write(REQUEST, dataclasses.asdict(request))
        with (job.folder / _LOG).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "workbench.jobs.supervisor", str(job.folder)],
                cwd=_PACKAGES,
                env=_environment() | {PROGRESS_FILE_VARIABLE: str(job.folder / _PROGRESS)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
    except OSError as error:
        raise InputError(f"Cannot start a job in {job.folder}: {error.strerror}.") from error
    threading.Thread(target=process.wait, daemon=True).start()  # leaves no zombie
    assert process.stdout is not None
    with process.stdout as announcements:
        if not announcements.readline():
            raise InputError(f"The job could not join the queue. {job.error}")
    return job
