"""All the processes of one job, and the process groups among them."""

import atexit
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from engine.distributed.health_check import HealthCheck, named
from engine.distributed.rank import FOLDER_VARIABLE, Rank, current_rank
from engine.errors import SetupError, WorkerError

_MEETING_SECONDS = 120  # at least, since some workers may still be importing torch
_GRACE_SECONDS = 3.0


def _print_and_exit(error: BaseException) -> None:
    print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(1)


class World:
    abandon: Callable[[BaseException], None] = staticmethod(_print_and_exit)
    """Ends this process with an error that it cannot raise, since its main thread waits in a collective."""

    def __init__(self, here: Rank, timeout: float) -> None:
        self.rank, self.size = here.rank, here.size
        self._groups: dict[str, Any] = {}
        self._turns, self._failed = 0, False
        self._introductions: list[Any] = []
        if not dist.is_available():
            raise SetupError("This build of torch has no torch.distributed, so it can run only one worker.")
        patience = timedelta(seconds=max(timeout, _MEETING_SECONDS))
        try:
            store: dist.Store
            if folder := os.environ.get(FOLDER_VARIABLE):
                store = dist.FileStore(str(Path(folder, "store")), -1)
            else:
                store, *_ = next(dist.rendezvous("env://", here.rank, here.size, timeout=patience))
            # torchrun keeps its store when it restarts a job.
            self._store = dist.PrefixStore(f"dgnn {os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}", store)
            self.health_check = HealthCheck(self._store, here.rank, here.size)
        except (RuntimeError, ValueError) as error:
            raise SetupError(f"Worker {here.rank} could not meet the others: {error}") from error
        self._owns_groups = not dist.is_initialized()
        atexit.register(self._close)
        if self._owns_groups:
            with self.watching("world", here.size, "to start"):
                groups = dist.PrefixStore("groups", self._store)
                dist.init_process_group(
                    "gloo", store=groups, rank=here.rank, world_size=here.size, timeout=patience
                )

    def _close(self) -> None:
        """A thread that is inside torch when Python ends would abort the process."""
        self.health_check.close()
        if self._owns_groups and dist.is_initialized() and not self._failed:
            dist.destroy_process_group()
        self._groups.clear()

    def group(self, name: str, members: int, backend: str, timeout: float) -> tuple[str, Any]:
        """A group of the first workers, and its key. Every worker, member or not, must ask in one order."""
        key = f"{name} {members} {backend} {timeout}"
        if key not in self._groups:
            limit = timedelta(seconds=timeout)
            with self.watching(key, members, "to connect"):
                self._groups[key] = dist.new_group(list(range(members)), timeout=limit, backend=backend)
        return key, self._groups[key]

    @contextmanager
    def watching(self, group: str, members: int, purpose: str) -> Iterator[None]:
        """Around a collective: turns its failure into an error that names the worker at fault."""
        self.health_check.entered[group] += 1
        start = time.monotonic()
        try:
            yield
        except RuntimeError as error:
            self._failed = True
            waited = f"worker {self.rank} waited {time.monotonic() - start:.0f} s {purpose}"
            raise WorkerError(self.health_check.verdict(group, members, waited)) from error

    def introductions(self, own: object) -> list[Any]:
        """What each worker says of itself, the first time that it asks."""
        if not self._introductions:
            with self.watching("introductions", self.size, "to meet"):
                self._store.set(f"worker {self.rank}", json.dumps(own))
                self._introductions = [json.loads(self._store.get(f"worker {n}")) for n in range(self.size)]
        return self._introductions

    def follow_first(self, timeout: float) -> None:
        """Wait until worker 0 has come this far, for as long as it lives: it may be timing a run alone."""
        self._turns += 1
        turn, asked = f"turn {self._turns}", time.monotonic()
        if self.rank == 0:
            self._store.set(turn, "")
        while not self._store.check([turn]):
            time.sleep(0.02)
            if time.monotonic() - asked > timeout:
                if (absent := self.health_check.absent()) and not self._store.check([turn]):
                    raise WorkerError(f"{named(absent)} died or froze, and gave no answer.")
                asked = time.monotonic()

    def broadcast_bytes(self, data: bytes, timeout: float) -> bytes:
        """Worker 0's bytes, for every worker."""
        key, group = self.group("everyone", self.size, "gloo", timeout)
        with self.watching(key, self.size, "for the results"):
            dist.broadcast(length := torch.tensor([len(data)]), 0, group)
            held = bytearray(data if self.rank == 0 else int(length))
            dist.broadcast(torch.frombuffer(held, dtype=torch.uint8), 0, group)
        return bytes(held)

    @contextmanager
    def ending_on_failure(self) -> Iterator[Callable[[BaseException], None]]:
        """Yields what a failing lane calls. The others may wait in collectives, which nothing interrupts."""
        timers: list[threading.Timer] = []

        def on_failure(error: BaseException) -> None:
            timers.append(timer := threading.Timer(_GRACE_SECONDS, self.abandon, [error]))
            timer.daemon = True
            timer.start()

        try:
            yield on_failure
        finally:
            for timer in timers:
                timer.cancel()


_joined: list[World] = []


def join(timeout: float) -> World:
    """This job's world, which the first call connects."""
    here = current_rank()
    assert here is not None, "only a worker has a world"
    if not _joined:
        _joined.append(World(here, timeout))
    return _joined[0]
