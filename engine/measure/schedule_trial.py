"""One schedule of a comparison of kernels, and the passes that measure it."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch

from engine.instrument.ranges import schedule_range
from engine.measure.attention_check import Check
from engine.measure.attention_inputs import AttentionInputs
from engine.measure.clocks import Clock, Pass
from engine.profile.run import SPAN_COLUMNS, table
from engine.profile.schedule_run import ScheduleRun


def out_of_memory(error: Exception) -> bool:
    """On a CPU, torch raises a plain `RuntimeError`."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


class ScheduleTrial:
    """Fills in `run`. A schedule that runs out of memory loses its figures, and the others go on."""

    def __init__(self, name: str, reason: str | None, inputs: AttentionInputs, clock: Clock) -> None:
        self.run = ScheduleRun(name=name, reason=reason)
        self._clock = clock
        self._edges = inputs.edge_index.shape[1]
        self._forward, self._train = partial(inputs.forward, name), partial(inputs.train, name)
        self._repeatable: list[Pass] = []

    def check(self, check: Check, tolerance: float) -> None:
        """This is also the warm-up: it compiles the kernels and prepares the graph."""
        with self._running():
            self.run.error = check.error(self.run.name)
            self.run.correct = self.run.error <= tolerance

    def trace(self, forward_bytes: int, backward_bytes: int) -> None:
        with self._running():
            self.run.peak_bytes = self._clock.peak_bytes(self._train)
            start, turn, end = self._clock.boundaries_ns(self._train)
            spans = [
                (0, "forward", 0, 1, "compute", 0, start, turn, self._edges, forward_bytes),
                (1, "backward", 0, 1, "compute", 0, turn, end, self._edges, backward_bytes),
            ]
            self.run.spans = table(SPAN_COLUMNS, spans)

    def capture(self) -> None:
        with self._running():
            self._forward()  # without gradients it may be another kernel, not yet compiled
            self._repeatable = self._clock.repeatable(self._train, self._forward)

    def time(self) -> None:
        with self._running():
            train, forward = self._repeatable
            self.run.forward_samples_ms.append(self._clock.ms(forward))
            self.run.train_samples_ms.append(self._clock.ms(train))

    def result(self, rounds: int) -> ScheduleRun:
        """Without its part in a round that did not finish."""
        run = self.run
        if run.reason is None:
            del run.forward_samples_ms[rounds:], run.train_samples_ms[rounds:]
            run.forward_ms = statistics.median(run.forward_samples_ms)
            run.train_ms = statistics.median(run.train_samples_ms)
        return run

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            # Otherwise a GPU's backward launches from autograd's thread, outside its NVTX range.
            with schedule_range(self.run.name), torch.autograd.set_multithreading_enabled(False):
                yield
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            self.run = ScheduleRun(name=self.run.name, reason="It ran out of memory.")
            self._repeatable = []
