"""Runs part of an epoch, and leaves the pipeline's pending work as it would be in the whole epoch."""

from collections.abc import Hashable

import numpy as np

from engine.strategies.strategy import Strategy, parse_chunk
from engine.training.stages import Account, Stages


class Segment:
    """Stands in for the stages of a pass, and does only those tasks that belong to its steps.

    Draining would change what an inexact strategy trains. So the epoch is planned as one, and cut where each
    stage has done the same steps, but `read` is as far ahead as it must be to miss the stale writes. Batches
    keep their buffers, so where the cuts fall changes no bit.
    """

    def __init__(
        self, stages: Stages, strategy: Strategy, epoch: range, steps: range, learns: bool = True
    ) -> None:
        self._learns = learns
        self._whole, self._epoch, self._steps, self._depth = stages, epoch, steps, strategy.depth
        self._batches = -(-len(epoch) // stages.batch_size)
        lead = strategy.stale_batches
        self._reads = range(steps.start and steps.start + lead, steps.stop + lead)
        self.first = steps.start - steps.start % stages.plan_buffers.batches
        """The batch of the epoch at which the pass starts, since plan buffers are planned whole."""
        self.items = epoch[self.first * stages.batch_size : self._reads.stop * stages.batch_size]
        self.plan_buffers = stages.plan_buffers
        self._loaded: int | None = None

    @property
    def stages(self) -> set[str]:
        return self._whole.stages

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        self._whole.begin(self._epoch, epoch, replay)
        self._whole.limit_to(self._steps, self._reads)

    def plan(self, batches: range) -> None:
        self._whole.plan(self._buffer_at(batches))

    def read_disk(self) -> None:
        self._whole.read_disk()

    def load(self, batches: range, keep_previous: bool) -> Hashable:
        buffer = self._buffer_at(batches)
        self._loaded = buffer.start
        in_sight = range(buffer.start - self._depth, buffer.stop)
        done = tuple((batch in self._reads, batch in self._steps) for batch in in_sight)
        return self._whole.load(buffer, keep_previous), done

    def does(self, stage: str, batch: int) -> bool:
        if stage == "step" and not self._learns:
            return False
        number = batch + (self.first if self._loaded is None else self._loaded)
        return number in (self._reads if parse_chunk(stage)[0] == "read" else self._steps)

    def run(self, stage: str, batch: int) -> None:
        if self.does(stage, batch):  # in replay, the stages too count batches from the loaded plan buffer
            self._whole.run(stage, batch + self.first if self._loaded is None else batch)

    def end(self, batches: int) -> None:
        if self._steps.stop == self._batches:
            self._whole.end(self._batches)

    def results(self) -> list[np.ndarray]:
        """From `first` on, as the pass counts its batches."""
        return self._whole.results()[self.first : self._steps.stop]

    def account(self) -> Account:
        return self._whole.account(slice(self._steps.start, self._steps.stop))

    def _buffer_at(self, batches: range) -> range:
        start = self.first + batches.start
        return range(start, min(start + self.plan_buffers.batches, self._batches))
