"""Starts a job's workers on this machine, and ends them all as soon as one fails.

Torch's `elastic_launch` (2.13) will not do: it listened on two ports of every interface, though given
loopback, and when it was killed a worker lived on.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from engine import errors
from engine.distributed.rank import FOLDER_VARIABLE
from engine.graphs.events import EventGraph
from engine.graphs.stored import store_graph
from engine.util.processes import own_engine
from engine.util.progress import PROGRESS_FILE_VARIABLE, Progress, read_progress
from engine.util.words import pluralise

JOB, PROGRESS, RESULT = "job.json", "progress.json", "result"
Task = Callable[[list[EventGraph], dict[str, Any], Progress, Path], None]
"""What each worker runs: a function at the top of a module. Worker 0's writes its result to the path."""

_POLL_SECONDS, _EXIT_SECONDS = 0.1, 10.0
_LOG_LINES = 8


@contextmanager
def launch(
    task: Task,
    workers: int,
    graphs: Sequence[EventGraph],
    options: Mapping[str, Any],
    progress: Progress,
    salvage: Callable[[Path], None] = lambda result: None,
    models: Iterable[str] = (),
) -> Iterator[Path]:
    """Run a task to its end, and yield the path of its result. If it ends early, `salvage` gets that path."""
    # It brings torch, and a worker imports this module before it begins to watch its launcher.
    from engine.distributed.own_models import send_own_models

    with tempfile.TemporaryDirectory(prefix="dgnn-workers-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        progress(0, f"Starting {pluralise(workers, 'worker')}")
        job = {"task": [task.__module__, task.__name__], "graphs": len(graphs), "options": dict(options)}
        try:
            for number, graph in enumerate(graphs):
                store_graph(graph, graph_folder(folder, number))
            send_own_models(models, folder)
            (folder / JOB).write_text(json.dumps({**job, "path": list(map(str, sys.path))}), encoding="utf-8")
        except OSError as error:
            raise errors.SetupError(
                f"Cannot write the workers' copy of the graph to {folder}: {error.strerror or error}. "
                "Set TMPDIR to a folder with room for it."
            ) from error
        try:
            with ExitStack() as running:
                processes = [running.enter_context(_worker(folder, rank, workers)) for rank in range(workers)]
                _watch(processes, folder, progress)
        except BaseException:
            salvage(folder / RESULT)
            raise
        yield folder / RESULT


def graph_folder(folder: Path, number: int) -> Path:
    return folder / f"graph {number}"


def error_file(folder: Path, rank: int) -> Path:
    return folder / f"error {rank}.json"


@contextmanager
def _worker(folder: Path, rank: int, size: int) -> Iterator[subprocess.Popen[bytes]]:
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    inherited = {name: value for name, value in os.environ.items() if name != PROGRESS_FILE_VARIABLE}
    environment = {
        **inherited,
        **dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(size)),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback),
        FOLDER_VARIABLE: str(folder),
        **own_engine(),
    }
    command = [sys.executable, "-m", "engine.distributed.main"]
    # It ends when its input closes, so even a launcher that is killed leaves none behind. In a session of
    # its own, it leaves Ctrl-C to the launcher.
    with (
        (folder / f"log {rank}").open("wb") as log,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def _watch(processes: Sequence[subprocess.Popen[bytes]], folder: Path, progress: Progress) -> None:
    while True:
        codes = [process.poll() for process in processes]
        if failed := {rank: code for rank, code in enumerate(codes) if code}:
            raise _failure(failed, folder)
        if codes[0] == 0:  # the result is written
            end = time.monotonic() + _EXIT_SECONDS
            # A profiler loses the last ranges of one that is killed.
            with suppress(subprocess.TimeoutExpired):
                for process in processes:
                    process.wait(max(0, end - time.monotonic()))
            return
        progress(*read_progress(folder / PROGRESS))
        time.sleep(_POLL_SECONDS)


def _failure(codes: Mapping[int, int], folder: Path) -> errors.DgnnError:
    """A death explains the errors of those that it left waiting, and so does an error of a worker's own."""
    for rank, code in codes.items():
        if not error_file(folder, rank).exists():
            lines = (folder / f"log {rank}").read_text(errors="replace").strip().splitlines()[-_LOG_LINES:]
            cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            hint = " The system does that when memory runs out." if code == -9 else ""
            output = "\n".join([" Its last output:", *lines]) if lines else ""
            return errors.WorkerError(f"Worker {rank} died with {cause}.{hint}{output}")
    reports = [json.loads(error_file(folder, rank).read_text(encoding="utf-8")) for rank in codes]
    kind, message = min(reports, key=lambda report: report[0] == errors.WorkerError.__name__)
    error: errors.DgnnError = getattr(errors, kind)(message)
    return error
