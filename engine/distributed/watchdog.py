"""Notices a hang in NCCL, whose collectives return at once and then wait on the GPU, or inside a graph."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

_POLL_SECONDS = 0.2


@dataclass
class _Watched:
    purpose: str
    is_issued: bool = False
    end: torch.cuda.Event | None = None

    def is_done(self) -> bool:
        return self.is_issued and (self.end is None or self.end.query())


class Watchdog:
    def __init__(self, timeout: float, on_hang: Callable[[str, float], None]) -> None:
        """`on_hang` is told what was awaited, and for how long."""
        self._timeout, self._on_hang = timeout, on_hang
        self._pending: deque[_Watched] = deque()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="dgnn watchdog", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * _POLL_SECONDS)

    @contextmanager
    def watching(self, purpose: str) -> Iterator[None]:
        """Around issuing work on the current stream. That may block too, while NCCL connects."""
        self._pending.append(watched := _Watched(purpose))
        try:
            yield
            if not torch.cuda.is_current_stream_capturing():
                watched.end = torch.cuda.current_stream().record_event()
        finally:
            watched.is_issued = True

    def _watch(self) -> None:
        since = time.monotonic()
        while not self._closed.wait(_POLL_SECONDS):
            oldest = self._pending[0] if self._pending else None
            if oldest is None or oldest.is_done():
                while self._pending and self._pending[0].is_done():
                    self._pending.popleft()
                since = time.monotonic()
            elif (waited := time.monotonic() - since) > self._timeout:
                self._on_hang(oldest.purpose, waited)
                return
