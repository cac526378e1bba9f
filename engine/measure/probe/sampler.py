"""Notes where a thread's Python is: each millisecond, and just after each wait for the GPU.

That costs far less than the profiler's `with_stack`, and gives the running line, not that of its `def`.
"""

import re
import sys
import threading
import time
import warnings
from typing import Any

import torch

from .frames import StackReader
from .hooks import Hooks

_PERIOD_SECONDS = 0.001
_SWITCH_SECONDS = 0.0002
_SYNC = re.compile("called a synchronizing CUDA operation")


class Sampler:
    """Of the thread that makes it, until `stop`."""

    def __init__(self, reader: StackReader, on_gpu: bool) -> None:
        self.samples: list[tuple[int, str, str]] = []
        self._reader, self._thread = reader, threading.get_ident()
        self._hooks, self._is_running = Hooks(), True
        # Plain Python would hold the GIL until the next operator, which would then get all its samples.
        # But threads that compete for the GIL must go on taking the turns that they did.
        others = (frame for thread, frame in sys._current_frames().items() if thread != self._thread)
        if not any(reader.read(frame)[0] for frame in others) and not _has_pool():
            self._hooks.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_SECONDS)
        if on_gpu and not torch.cuda.get_sync_debug_mode() and not _has_gloo():
            self._watch_syncs()
        threading.Thread(target=self._run, name="dgnn sampler", daemon=True).start()

    def stop(self) -> None:
        self._is_running = False
        self._hooks.close()

    def _run(self) -> None:
        while self._is_running:
            self._sample()
            time.sleep(_PERIOD_SECONDS)

    def _sample(self) -> None:
        """The time is on the profiler's clock."""
        self.samples.append((time.time_ns(), *self._reader.read(sys._current_frames().get(self._thread))))

    def _watch_syncs(self) -> None:
        show = warnings.showwarning

        def show_or_sample(message: Any, *details: Any, **named: Any) -> None:
            if _SYNC.match(str(message)):
                self._sample()
            elif not str(message).startswith("Synchronization debug mode"):
                show(message, *details, **named)

        self._hooks.replace(warnings, "showwarning", show_or_sample)
        # `filterwarnings` would make Python forget which of the program's warnings it has shown.
        filters: Any = warnings.filters
        always = ("always", re.compile(f"{_SYNC.pattern}|Synchronization debug mode"), UserWarning, None, 0)
        filters.insert(0, always)
        self._hooks.callback(lambda: always in filters and filters.remove(always))
        torch.cuda.set_sync_debug_mode("warn")
        self._hooks.callback(torch.cuda.set_sync_debug_mode, "default")


def _has_gloo() -> bool:
    """Its threads wait for the GPU outside Python, and would print the warning."""
    group = torch.distributed
    return group.is_available() and group.is_initialized() and group.get_backend() == "gloo"


def _has_pool() -> bool:
    return any(thread.name.startswith("ThreadPoolExecutor") for thread in threading.enumerate())
