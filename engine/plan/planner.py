"""Fills plan buffers in bulk, on several threads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.events import UNLABELLED
from engine.plan import mailbox
from engine.plan.buffer import NONE
from engine.plan.candidates import Sampler
from engine.plan.history import SEARCHES, History
from engine.plan.padding import pad
from engine.plan.pair_history import FEATURES, PairHistory, plan_pair_history
from engine.plan.parts import COUNTS, ROWS, STAGED, TARGETS, Pairs, Plan, PlanLayout
from engine.plan.random import EVALUATION_EPOCH
from engine.plan.ranking import Ranking
from engine.plan.request import PlanRequest, Scratch, seen_by
from engine.plan.rows import plan_rows
from engine.plan.shared import plan_shared
from engine.plan.spares import NO_SPARES, Spares
from engine.plan.targets import plan_hop, plan_roots
from engine.plan.team import run_in_team
from engine.plan.walks import LENGTHS, WIDTH, Walks
from engine.strategies.planning import event_buffer_batches
from engine.strategies.strategy import Strategy


class Labelled(NamedTuple):
    """What a classifier takes of each event itself. The features may be in a file."""

    labels: np.ndarray | None
    features: Any


class Needs(NamedTuple):
    """What a model and its placement ask of the plan."""

    sampler: Sampler
    fan_outs: tuple[int, ...]
    mails: mailbox.Mails | None = None
    stage_features: bool = False
    spares: Spares = NO_SPARES
    """A plan that is only counted needs none."""
    memory: bool = True
    attends: bool = True
    dropout_keys: bool = False
    shared_neighbours: bool = False
    pair_history: PairHistory | None = None
    walks: Walks | None = None
    labelled: Labelled | None = None


def _plan_layout(
    history: History, config: RunConfig, strategy: Strategy, needs: Needs, local_batch: int
) -> PlanLayout:
    nodes, events, sampler = len(history.offsets) - 1, len(history.src), needs.sampler
    units = mailbox.UNITS if needs.mails else int(needs.memory)
    # Every plan has a block, if only an empty one, so that one compiled planner serves all models.
    neighbours, *further = needs.fan_outs or (0,)
    fan_out = mailbox.SLOTS if needs.mails else neighbours
    targets = [roots := (1 + sampler.count + sampler.own_source) * local_batch]
    for _ in further:
        targets.append(roots + min(targets[-1] * fan_out, 2 * events if strategy.dedup else 2**31))
    numbered = ((nodes + len(needs.spares.nodes)) * units, 2 * events if needs.mails or further else 0)
    if max(numbered) >= 2**31:
        raise InputError(f"This graph is too large for {config.model}, whose plans count in 32 bits.")
    if targets[-1] * (1 + fan_out) >= 2**30:
        raise InputError(
            "A batch would have over 2³⁰ neighbours. Lower --batch-size, --neighbours or --layers."
        )
    max_rows = targets[-1] * (1 + neighbours)
    if strategy.dedup:
        max_rows = min(max_rows, nodes)
    max_staged = max_rows * needs.memory + targets[-1] * fan_out
    if strategy.dedup:
        max_staged = min(max_staged, events)

    scored = sampler.count + sampler.unembedded
    return PlanLayout(
        batches=event_buffer_batches(config, strategy, local_batch),
        local_batch=local_batch,
        units=units,
        writes=2 * local_batch * (2 + needs.mails.neighbours if needs.mails else units),
        max_targets=tuple(targets),
        fan_out=fan_out,
        heads=config.heads if fan_out and needs.attends else 0,
        max_rows=max_rows,
        max_staged=max_staged if needs.stage_features else 0,
        pairs=Pairs(
            present=(scored * (isinstance(sampler, Ranking) or bool(sampler.unembedded)), local_batch),
            history=(scored * bool(needs.pair_history), local_batch, FEATURES),
            shared=(sampler.count * local_batch * needs.shared_neighbours, 2, 1 + fan_out, 2),
        ),
        dropout_keys=roots * needs.dropout_keys,
        walks=(LENGTHS, WIDTH) if needs.walks else (0, 0),
        versions=config.distributed,
        labelled=1 + needs.labelled.features.shape[1] if needs.labelled else 0,
    )


def _new_scratches(layout: PlanLayout, batch_size: int, threads: int) -> Scratch:
    *inner, targets = layout.max_targets
    keys = (layout.max_rows, layout.max_staged, 2 * batch_size, max(inner, default=3) * (1 + layout.fan_out))
    events, times = np.empty(
        (2, threads, max(layout.max_rows, targets, 4 * (1 + layout.fan_out), SEARCHES)), np.int32
    )
    table, searches = (np.empty((threads, 3 * count), np.int64) for count in (max(keys), SEARCHES))
    return Scratch(table, events, times, searches)


class Planner:
    def __init__(
        self,
        history: History,
        config: RunConfig,
        strategy: Strategy,
        needs: Needs,
        threads: int,
        worker: int = 0,
        agree: Callable[[np.ndarray], np.ndarray] = lambda shape: shape,
    ) -> None:
        """`agree` gives the largest of all workers' shapes: under NCCL they must capture together."""
        self._history, self._needs, self._agree = history, needs, agree
        self.batch_size = min(config.batch_size, len(history.src))
        self.layout = _plan_layout(history, config, strategy, needs, -(-self.batch_size // config.workers))
        self._training = PlanRequest(
            start=0,
            stop=0,
            batch_size=self.batch_size,
            local_batch=self.layout.local_batch,
            worker=worker,
            rounds=needs.sampler.rounds,
            roots=self.layout.max_targets[0],
            destinations=needs.sampler.count,
            own_source=needs.sampler.own_source,
            neighbours=max(needs.fan_outs, default=0),
            layers=len(self.layout.max_targets),
            units=self.layout.units,
            seed=config.seed,
            epoch=0,
            candidates=np.empty((0, 0), np.int32),
            first_step=0,
            stop_step=0,
            dropout=config.dropout if needs.fan_outs else 0.0,
            dedup=strategy.dedup,
            stage_features=needs.stage_features,
            forwarded_batches=strategy.forwarded_batches,
            stale_batches=strategy.stale_batches,
            slots=strategy.slots(),
            last_seen=len(history.src),
        )
        self._threads, self._scratches = threads, _new_scratches(self.layout, self.batch_size, threads)

    def miss_writes_from(self, event: int) -> None:
        self._training = self._training._replace(last_seen=event)

    def begin(self, events: range, epoch: int) -> None:
        dropout = 0.0 if epoch == EVALUATION_EPOCH else self._training.dropout
        self.request = self._training._replace(
            start=events.start, stop=events.stop, epoch=epoch, dropout=dropout
        )
        self.counts = np.zeros((-(-len(events) // self.batch_size) * self.request.rounds, COUNTS), np.int64)
        """`Plan.counts` of each step of the pass."""

    def fill(self, buffer: Plan, steps: range, padded: bool) -> list[tuple[int, ...]]:
        candidates = self._sample(steps)
        self._plan(
            self.request._replace(candidates=candidates, first_step=steps.start, stop_step=steps.stop), buffer
        )
        request = self.request
        counts = self.counts[steps.start : steps.stop] = buffer.counts[: len(steps)]
        for at, step in enumerate(steps):
            if (step + 1) % request.rounds:  # every round must read the same memory
                buffer.memory.write[at] = NONE
            if self._needs.walks:
                nodes, seen = buffer.row_node[at, : counts[at, ROWS]], seen_by(self._history, request, step)
                self._needs.walks.fill(buffer.row_walks[at], nodes, seen)
        if self._needs.labelled:
            self._describe_labelled(buffer.labelled, steps, self._needs.labelled)
        shapes = counts[:, [ROWS, STAGED, *range(TARGETS + 1, TARGETS + request.layers)]]
        if not padded:
            return list(map(tuple, shapes.tolist()))
        return [pad(self.layout, buffer, shapes, self._agree(shapes.max(axis=0)))] * len(steps)

    def _describe_labelled(self, out: np.ndarray, steps: range, given: Labelled) -> None:
        request, size = self.request, self.batch_size
        events = range(request.start, request.stop)[steps.start * size : steps.stop * size]
        whole, part = (
            np.zeros((len(steps) * size, out.shape[2]), np.float32),
            slice(events.start, events.stop),
        )
        whole[: len(events), 0] = UNLABELLED if given.labels is None else given.labels[part]
        whole[: len(events), 1:] = np.asarray(given.features[part])
        own = whole.reshape(len(steps), size, -1)[:, request.worker * request.local_batch :][
            :, : request.local_batch
        ]
        out[: len(steps), : own.shape[1]] = own

    def _sample(self, steps: range) -> np.ndarray:
        request, size, sampler = self.request, self.batch_size, self._needs.sampler
        events = range(request.start, request.stop)
        if request.rounds == 1:
            return sampler.sample(events[steps.start * size : steps.stop * size], request.seed, request.epoch)
        candidates = np.empty((len(steps), size, sampler.columns), np.int32)
        for out, (batch, round_) in zip(
            candidates, (divmod(step, request.rounds) for step in steps), strict=True
        ):
            own = events[batch * size :][:size]
            out[: len(own)] = sampler.sample(own, request.seed, request.epoch, round_)
        return candidates.reshape(-1, sampler.columns)

    def _plan(self, request: PlanRequest, buffer: Plan) -> None:
        history, needs, scratches, (first, *upper) = self._history, self._needs, self._scratches, buffer.hops
        buffer = buffer._replace(hops=(first,))  # Numba would compile anew for each number of hops
        threads = min(self._threads, request.stop_step - request.first_step)
        if has_targets := bool(upper or needs.shared_neighbours):
            run_in_team(plan_roots, threads, history, request, buffer, scratches)
        for hops, block in enumerate(reversed(upper), start=1):
            run_in_team(plan_hop, threads, history, request, buffer, scratches, block, hops)
        if needs.shared_neighbours:
            run_in_team(plan_shared, threads, request, buffer, scratches)
        run_in_team(plan_rows, threads, history, needs.spares, request, buffer, scratches, has_targets)
        if needs.mails:
            run_in_team(
                mailbox.plan_mailboxes,
                threads,
                needs.mails,
                history,
                needs.spares,
                request,
                buffer,
                scratches,
            )
        if needs.pair_history:
            run_in_team(
                plan_pair_history,
                threads,
                history,
                needs.pair_history,
                request,
                buffer.pairs.history,
                scratches,
            )
