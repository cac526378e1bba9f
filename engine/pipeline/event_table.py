"""Where lanes' threads post the stages that they have ended, and wait for others'."""

import threading
from collections.abc import Iterable

import torch


class AbortedError(Exception):
    """Another lane has failed."""


class EventTable:
    """A stage ends its batches in order, so one number says how far it has come.

    On a GPU a thread only issues its stage, and posts a CUDA event that tells when it really ends.
    """

    def __init__(self, stages: Iterable[str], kept_batches: int) -> None:
        self._changed = {stage: threading.Condition() for stage in stages}
        self._ended = dict.fromkeys(self._changed, 0)
        self._events: dict[tuple[str, int], torch.cuda.Event | None] = {}
        self._kept_batches = kept_batches
        self.failure: BaseException | None = None

    def post(self, stage: str, batches: range, event: torch.cuda.Event | None) -> None:
        with self._changed[stage]:
            for batch in batches:
                self._events[stage, batch % self._kept_batches] = event
            self._ended[stage] = batches.stop
            self._changed[stage].notify_all()

    def wait(self, stage: str, batch: int) -> torch.cuda.Event | None:
        with self._changed[stage]:
            while self.failure is None and self._ended[stage] <= batch:
                self._changed[stage].wait()
            if self.failure is not None:
                raise AbortedError
            return self._events[stage, batch % self._kept_batches]

    def fail(self, error: BaseException) -> None:
        """Wake every lane, and keep the first error."""
        self.failure = self.failure or error
        for changed in self._changed.values():
            with changed:
                changed.notify_all()
