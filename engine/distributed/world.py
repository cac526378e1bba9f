"""All the processes of one job, and the process groups among them."""

import atexit
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from engine.distributed.health_check import HealthCheck, named
from engine.distributed.rank import FOLDER_VARIABLE, Rank, current_rank
from engine.distributed.watchdog import Watchdog
from engine.errors import SetupError, WorkerError

_MEETING_SECONDS = 120  # at least, since some workers may still be importing torch
_GRACE_SECONDS = 3.0
_ENDS_ON_ERRORS = "TORCH_NCCL_ASYNC_ERROR_HANDLING"


class Channel(NamedTuple):
    """One of torch's process groups, of the job's first workers."""

    key: str
    members: int
    group: Any = None
    watchdog: Watchdog | None = None


def _new_group(members: int, backend: str, timeout: float) -> Any:
    # Torch would end a worker that NCCL leaves waiting, before we could ask whom it waits for.
    users, os.environ[_ENDS_ON_ERRORS] = os.environ.get(_ENDS_ON_ERRORS), "0"
    try:
        limit = timedelta(seconds=timeout + _MEETING_SECONDS * (backend == "nccl"))
        return dist.new_group(list(range(members)), timeout=limit, backend=backend)
    finally:
        del os.environ[_ENDS_ON_ERRORS]
        os.environ.update({} if users is None else {_ENDS_ON_ERRORS: users})


def _print_and_exit(error: BaseException) -> None:
    print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(1)


class World:
    abandon: Callable[[BaseException], None] = staticmethod(_print_and_exit)
    """Ends this process with an error that it cannot raise, since its main thread waits in a collective."""

    def __init__(self, here: Rank, timeout: float) -> None:
        self.rank, self.size = here.rank, here.size
        self._channels: dict[str, Channel] = {}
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
            with self.watching(Channel("world", here.size), "to start"):
                groups = dist.PrefixStore("groups", self._store)
                dist.init_process_group(
                    "gloo", store=groups, rank=here.rank, world_size=here.size, timeout=patience
                )

    def _close(self) -> None:
        """A thread that is inside torch when Python ends would abort the process."""
        self.health_check.close()
        for watchdog in filter(None, (channel.watchdog for channel in self._channels.values())):
            watchdog.close()
        if self._owns_groups and dist.is_initialized() and not self._failed:
            dist.destroy_process_group()
        self._channels.clear()

    def channel(self, name: str, members: int, backend: str, timeout: float) -> Channel:
        """Among the first workers. Every worker, member or not, must ask in one order."""
        key = f"{name} {members} {backend} {timeout}"
        if key not in self._channels:
            channel = Channel(key, members)
            with self.watching(channel, "to connect"):
                channel = channel._replace(group=_new_group(members, backend, timeout))
            if backend == "nccl":
                channel = channel._replace(watchdog=Watchdog(timeout, partial(self._give_up, channel)))
            self._channels[key] = channel
        return self._channels[key]

    def awaiting(self, channel: Channel, purpose: str) -> AbstractContextManager[None]:
        """Around issuing what waits for the others. A worker that has done so less often is behind."""
        self.health_check.entered[channel.key] += 1
        return channel.watchdog.watching(purpose) if channel.watchdog else nullcontext()

    @contextmanager
    def watching(self, channel: Channel, purpose: str) -> Iterator[None]:
        """Around a collective: turns its failure into an error that names the worker at fault."""
        start = time.monotonic()
        try:
            with self.awaiting(channel, purpose):
                yield
        except RuntimeError as error:
            # Gloo fails because of another worker, but NCCL also for reasons of its own.
            cause = f" ({str(error).strip().splitlines()[-1]})" if channel.watchdog else ""
            raise self._blame(channel, purpose + cause, time.monotonic() - start) from error

    def _give_up(self, channel: Channel, purpose: str, seconds: float) -> None:
        self.abandon(self._blame(channel, purpose, seconds))

    def _blame(self, channel: Channel, purpose: str, seconds: float) -> WorkerError:
        self._failed = True
        waited = f"worker {self.rank} waited {seconds:.0f} s {purpose}"
        return WorkerError(self.health_check.verdict(channel.key, channel.members, waited))

    def tell_each_other(self, topic: str, own: object, members: int) -> list[Any]:
        """What each of the first workers says. It needs no process group, so the others need not know."""
        channel = Channel(f"{topic} {members}", members)
        with self.watching(channel, "to meet"):
            prefix = f"{channel.key} {self.health_check.entered[channel.key]}"
            self._store.set(f"{prefix} {self.rank}", json.dumps(own))
            return [json.loads(self._store.get(f"{prefix} {rank}")) for rank in range(members)]

    def introductions(self, own: object) -> list[Any]:
        """What each worker says of itself, the first time that it asks."""
        self._introductions = self._introductions or self.tell_each_other("introductions", own, self.size)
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
        everyone = self.channel("everyone", self.size, "gloo", timeout)
        with self.watching(everyone, "for the results"):
            dist.broadcast(length := torch.tensor([len(data)]), 0, everyone.group)
            held = bytearray(data if self.rank == 0 else int(length))
            dist.broadcast(torch.frombuffer(held, dtype=torch.uint8), 0, everyone.group)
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
