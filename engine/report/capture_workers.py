"""Runs `dgnn` as each worker of a capture: `python -m engine.report.capture_workers COUNT ARGUMENT…`.

nsys loses the last ranges and kernels of a process that is killed, which is how `launch` ends its workers.
These end by themselves.
"""

import ctypes
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from engine.config import PROGRESS_FILE_VARIABLE
from engine.trace.ranges import name_thread
from engine.workers.place import FOLDER_VARIABLE, place

_POLL_SECONDS = 0.1


def run_workers(count: int, command: Sequence[str]) -> tuple[int, str]:
    """The exit code and standard error of the first worker to fail, or else of worker 0."""
    with tempfile.TemporaryDirectory(prefix="dgnn-workers-") as folder, ExitStack() as running:
        logs = [Path(folder, f"log {rank}") for rank in range(count)]
        workers = []
        for rank, log in enumerate(logs):
            errors, environment = running.enter_context(log.open("wb")), _environment(rank, count, folder)
            workers.append(running.enter_context(subprocess.Popen(command, env=environment, stderr=errors)))
            running.callback(workers[-1].kill)
        while True:
            codes = [worker.poll() for worker in workers]
            if any(codes) or None not in codes:
                rank = next((rank for rank, code in enumerate(codes) if code), 0)
                return codes[rank] or 0, logs[rank].read_text(encoding="utf-8", errors="replace")
            time.sleep(_POLL_SECONDS)


def _environment(rank: int, count: int, folder: str) -> dict[str, str]:
    environment = {
        **os.environ,
        FOLDER_VARIABLE: folder,
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    for scope in ("", "LOCAL_"):
        environment |= {f"{scope}RANK": str(rank), f"{scope}WORLD_SIZE": str(count)}
    if rank:
        environment.pop(PROGRESS_FILE_VARIABLE, None)
    return environment


def _work(rank: int) -> None:
    name_thread(f"worker {rank}")
    try:
        runpy.run_module("engine", run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    sys.stderr.flush()
    # nsys saves its buffers in C's exit. Python's would come first, and can abort while Gloo's threads live.
    ctypes.PyDLL(None).exit(0)


def main() -> None:
    count = int(sys.argv.pop(1))
    if here := place():
        _work(here.rank)
    else:
        code, output = run_workers(count, [sys.executable, *sys.orig_argv[1:]])
        sys.stderr.write(output)
        sys.exit(code)


if __name__ == "__main__":
    main()
