"""Fills plan buffers in bulk, on several threads, and pads them to the few shapes that replay captures."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.plan import mailbox
from engine.plan.batch import new_scratch, plan_batches
from engine.plan.buffer import NONE, list_fields
from engine.plan.candidates import Sampler
from engine.plan.history import History
from engine.plan.parts import COUNTS, ROWS, STAGED, Plan, PlanLayout
from engine.plan.random import EVALUATION_EPOCH
from engine.plan.request import PlanRequest
from engine.plan.spares import NO_SPARES, Spares
from engine.strategies.planning import event_buffer_batches
from engine.strategies.strategy import Strategy

_DEMAND_BUFFERS = 64
_EVENTS_A_WAKING = 100  # in a virtual machine, waking a thread takes as long as planning so many


class Needs(NamedTuple):
    """What a model and its placement ask of the plan."""

    sampler: Sampler
    fan_outs: tuple[int, ...]
    mails: mailbox.Mails | None = None
    stage_features: bool = False
    spares: Spares = NO_SPARES
    """A plan that is only counted needs none."""


def _plan_layout(
    history: History, config: RunConfig, strategy: Strategy, needs: Needs, local_batch: int
) -> PlanLayout:
    nodes, units = len(history.offsets) - 1, mailbox.UNITS if needs.mails else 1
    if max((nodes + len(needs.spares.nodes)) * units, 2 * len(history.src) if needs.mails else 0) >= 2**31:
        raise InputError(f"This graph is too large for {config.model}, which numbers its mails in 32 bits.")
    # Every plan has a block, if only an empty one, so that one compiled planner serves all models.
    (fan_out,) = (mailbox.SLOTS,) if needs.mails else needs.fan_outs or (0,)
    roots = (1 + needs.sampler.count) * local_batch
    max_rows = roots * (1 + sum(needs.fan_outs))
    if strategy.dedup:
        max_rows = min(max_rows, nodes)
    max_staged = max_rows + roots * fan_out
    if strategy.dedup:
        max_staged = min(max_staged, len(history.src))

    return PlanLayout(
        batches=event_buffer_batches(config, strategy, local_batch),
        local_batch=local_batch,
        units=units,
        writes=2 * local_batch * (2 + needs.mails.neighbours if needs.mails else 1),
        candidates=needs.sampler.count,
        fan_outs=(fan_out,),
        heads=config.heads if fan_out else 0,
        max_rows=max_rows,
        max_staged=max_staged if needs.stage_features else 0,
    )


class Planner:
    def __init__(
        self,
        history: History,
        config: RunConfig,
        strategy: Strategy,
        needs: Needs,
        threads: int,
        worker: int = 0,
    ) -> None:
        self._history, self._needs = history, needs
        self.batch_size = min(config.batch_size, len(history.src))
        self.layout = _plan_layout(history, config, strategy, needs, -(-self.batch_size // config.workers))
        self._training = PlanRequest(
            start=0,
            stop=0,
            batch_size=self.batch_size,
            local_batch=self.layout.local_batch,
            worker=worker,
            neighbours=sum(needs.fan_outs),
            mailboxes=needs.mails is not None,
            seed=config.seed,
            epoch=0,
            candidates=np.empty((0, 0), np.int32),
            first_candidate=0,
            dropout=config.dropout if needs.fan_outs else 0.0,
            dedup=strategy.dedup,
            stage_features=needs.stage_features,
            forwarded_batches=strategy.forwarded_batches,
            stale_batches=strategy.stale_batches,
            slots=strategy.slots(),
            last_seen=len(history.src),
        )
        self._scratches = [new_scratch(self.layout, self.batch_size) for _ in range(threads)]
        # Plain threads, not Numba's: those are compute's, and one of its layers cannot be shared.
        self._helpers = ThreadPoolExecutor(max(1, threads - 1), thread_name_prefix="dgnn planner")

    def miss_writes_from(self, event: int) -> None:
        self._training = self._training._replace(last_seen=event)

    def begin(self, events: range, epoch: int) -> None:
        dropout = 0.0 if epoch == EVALUATION_EPOCH else self._training.dropout
        self._request = self._training._replace(
            start=events.start, stop=events.stop, epoch=epoch, dropout=dropout
        )
        self.counts = np.zeros((-(-len(events) // self.batch_size), COUNTS), np.int64)
        """`Plan.counts` of each batch of the pass."""

    def fill(self, buffer: Plan, batches: range, padded: bool) -> list[tuple[int, int]]:
        threads, request, size = self._threads_for(len(batches)), self._request, self.batch_size
        events = range(request.start, request.stop)[batches.start * size : batches.stop * size]
        candidates = self._needs.sampler.sample(events, request.seed, request.epoch)
        request = request._replace(candidates=candidates, first_candidate=events.start)
        parts = [
            (self._history, self._needs.spares, request, buffer, scratch, first, batches.stop, threads)
            for scratch, first in zip(self._scratches[:threads], batches, strict=False)
        ]
        helping = [self._helpers.submit(self._plan, *part) for part in parts[1:]]
        self._plan(*parts[0])
        for helper in helping:
            helper.result()
        counts = self.counts[batches.start : batches.stop] = buffer.counts[: len(batches)]
        if padded:
            return [_pad(self.layout, buffer, len(batches))] * len(batches)
        return [(rows, staged) for rows, staged in counts[:, [ROWS, STAGED]].tolist()]

    def demand(self, events: range) -> np.ndarray:
        """How many of each node's rows this worker reads or writes in an epoch, or an even sample of it."""
        self.begin(events, epoch=0)
        layout, batches = self.layout, range(len(self.counts))
        buffer, firsts = layout.view(np.zeros(layout.words, np.int32), np.float32), batches[:: layout.batches]
        nodes = len(self._history.offsets) - 1
        demand = np.zeros(nodes + len(self._needs.spares.nodes), np.int32)
        for first in firsts[:: -(-len(firsts) // _DEMAND_BUFFERS)]:
            for at, shape in enumerate(self.fill(buffer, batches[first:][: layout.batches], padded=False)):
                plan = layout.cut(buffer, at, shape)
                units = np.concatenate([plan.memory.read, plan.memory.write])
                np.add.at(demand, units[units != NONE] // layout.units, np.int32(1))
        demand[self._needs.spares.nodes] += demand[nodes:]
        return demand[:nodes]

    def _threads_for(self, batches: int) -> int:
        """Threads wake one after another, so the time is least at a square root of the work."""
        worthwhile = math.ceil(math.sqrt(batches * self.layout.local_batch / _EVENTS_A_WAKING))
        each = math.ceil(batches / min(worthwhile, len(self._scratches)))
        return math.ceil(batches / each)

    def _plan(self, *arguments: object) -> None:
        plan_batches(*arguments)
        if self._needs.mails:
            mailbox.plan_mailboxes(self._needs.mails, *arguments)


def capacity(count: int, limit: int, steps_an_octave: int) -> int:
    """Round up to one of a few sizes, each of which costs a captured graph."""
    step = max(128, (1 << count.bit_length() >> 1) // steps_an_octave)
    return min(limit, max(1, -(-count // step)) * step)


def _pad(layout: PlanLayout, buffer: Plan, batches: int) -> tuple[int, int]:
    """Give the buffer's batches one number of rows and one of staged events, and return the two."""
    counts = buffer.counts[:batches, [ROWS, STAGED]]
    # A padded row costs arithmetic, and a padded event only a skipped copy.
    rows = capacity(int(counts[:, 0].max()), layout.max_rows, steps_an_octave=4)
    staged = capacity(int(counts[:, 1].max()), layout.max_staged, steps_an_octave=1)
    padded, used = layout.lengths((rows, staged)), list(map(layout.lengths, counts.tolist()))
    for field, array in zip(list_fields(layout.fields), list_fields(buffer), strict=True):
        for at in range(batches if field.length in padded else 0):
            start, stop = used[at][field.length], padded[field.length]
            nothing = array[at, start - 1] if field.length == "offsets" else 0 if field.floats else NONE
            array[at, start:stop] = nothing
    return rows, staged
