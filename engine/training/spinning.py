"""Lets compute threads spin between kernels, which is faster, only while nothing else wants their cores."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from engine.distributed.rank import current_rank
from engine.util import openmp

_LOOK_SECONDS = 0.2  # the system counts idle time in hundredths
_TOLERATED_CORES = 0.3


class _FreeCores:
    """How many of this process's cores were lately idle or working for it. 0 until it has looked twice."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._count = 0.0

    def count(self) -> float:
        now, last = time.monotonic(), self._last
        if last is None or now - last[0] > _LOOK_SECONDS / 2:
            ours = os.sched_getaffinity(0)
            cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in ours]
            seconds = time.process_time() + sum(times.idle + times.iowait for times in cores)
            self._last = now, seconds
            if last is not None:
                self._count = (seconds - last[1]) / (now - last[0])
        return self._count


_free_cores = _FreeCores()  # it outlives a pass, which may be shorter than one look


@contextmanager
def spinning_only_on_free_cores(threads: int) -> Iterator[None]:
    users_choice = "GOMP_SPINCOUNT" in os.environ or os.environ.get("OMP_WAIT_POLICY", "").lower() == "active"
    if threads == 1 or users_choice or sys.platform != "linux":
        yield
        return
    begun, ended = threading.Event(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(threads, begun, ended), name="dgnn cores", daemon=True)
    watcher.start()
    try:
        begun.wait(_LOOK_SECONDS)
        yield
    finally:
        ended.set()
        watcher.join()


def _watch(threads: int, begun: threading.Event, ended: threading.Event) -> None:
    is_worker, parked = current_rank() is not None, False  # a worker's own collectives need the cores
    while True:
        shared = is_worker or _free_cores.count() < threads - _TOLERATED_CORES
        if shared != parked:
            (openmp.park_team if shared else openmp.end_team)()
            parked = shared
        begun.set()
        if ended.wait(_LOOK_SECONDS):
            return openmp.end_team()
