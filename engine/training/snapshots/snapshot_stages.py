"""What each stage does to a snapshot model. Every buffer that two lanes share is allocated here, once."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.distributed.group import ProcessGroup
from engine.kernels.rows import copy_record
from engine.kernels.take_rows import Slots, take_rows
from engine.models.find import find_model
from engine.models.snapshot_model import SnapshotModel
from engine.plan.snapshots.step_planner import (
    Arrival,
    Reuse,
    SnapshotPlanner,
    StepLayout,
    StepPlan,
    records_in_buffer,
)
from engine.state.placement import Placement
from engine.state.snapshot_buffers import Shared, Snapshot
from engine.strategies.planning import in_whole_turns, most_buffer_batches
from engine.strategies.strategy import Strategy
from engine.training.plan_buffers import PlanBuffers
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_traffic import snapshot_account
from engine.training.stages import Account, Stages
from engine.training.tasks.task import Forecasting

_BUFFER_WORDS = 2**24


class SnapshotStages(Stages):
    """Snapshots live in a ring. With `dedup` a step adds one to the last step's; else it has its own."""

    batch_size = 1

    def __init__(
        self,
        dataset: SnapshotDataset,
        config: RunConfig,
        strategy: Strategy,
        planners: int,
        group: ProcessGroup,
    ) -> None:
        fixed = torch.from_numpy(dataset.fixed_features(config.dim, config.seed))
        width = max(1, dataset.channels) + fixed.shape[1]
        kind, self._sees_own = find_model(config.model)[0], config.own_history and dataset.channels > 0
        self._span = config.snapshots if kind.reads_every_snapshot else 1

        def build() -> SnapshotModel:
            own = (
                {"start": torch.tensor(dataset.linear_start(self._span), dtype=torch.float32)}
                if self._sees_own
                else {}
            )
            # A seed draws the head first.
            head = dataset.task.build_head(config.dim, config.kernels == "fused", **own)
            model: SnapshotModel = kind(config, width)
            model.add_module(dataset.task.head, head)
            return model

        super().__init__(build, dataset.task, config, strategy, group)
        self._dataset, model, sequence = dataset, self.model, dataset.graph
        self._advance = 1 if strategy.dedup else self._span
        shared = Shared(
            builder=dataset.builder,
            places=torch.arange(dataset.builder.max_entries, dtype=torch.int32, device=self._device),
            fixed_features=fixed.to(self._device),
            channels=dataset.channels,
            horizon=dataset.horizon,
            transposed=model.propagates and not sequence.symmetric,
            attention=model.attention,
            fused=self._fused,
        )
        # A difference needs the snapshot before, so there are at least two.
        held = max(2, self._span + self._advance * (strategy.slots() - 1))
        self._ring = [Snapshot(shared) for _ in range(held)]

        caches = strategy.dedup and not model.attention
        slots = min(sequence.snapshots, config.cache * 2**20 // (4 * sequence.nodes * width)) if caches else 0
        self._cache = self._zeros(slots, sequence.nodes, width)
        self._on_host = config.placement == "host"
        self._inputs, self._targets = dataset.signals(Placement(self._device, self._on_host))

        layout = self._layout()
        pinned = Placement(self._device, on_host=True)
        shape = (2 * records_in_buffer(layout, strategy.dedup), -(-dataset.builder.max_words // 4) * 4)
        records = torch.zeros(shape, pin_memory=self._device.type == "cuda")
        self._records = pinned.place(records).view(torch.int32)
        reuse = Reuse(dedup=strategy.dedup, cache_slots=slots, keeps_edges=model.propagates)
        words = records.numpy().view(np.int32)
        self._planner = SnapshotPlanner(
            sequence, dataset.link_bounds, dataset.sampler, dataset.builder, layout, reuse, words, planners
        )
        self.plan_buffers = PlanBuffers(layout, self._planner, self._device)
        # These grow with the sequence, so they stay off the device.
        self._losses = pinned.place(torch.zeros(sequence.snapshots))
        shape = (layout.candidates, layout.max_links)
        if isinstance(dataset.task, Forecasting):
            shape = dataset.task.result_shape(sequence.nodes)
            scales = (dataset.scales.deviation, dataset.scales.spreads())
            self._deviation, self._spreads = (torch.from_numpy(each).to(self._device) for each in scales)
        self._results = pinned.place(torch.zeros(max(len(dataset.validation), len(dataset.test)), *shape))

    def _layout(self) -> StepLayout:
        links, builder = self._dataset.max_links, self._dataset.builder
        step_words = self._advance * builder.max_words + 7 * links
        wanted = min(most_buffer_batches(self._config), max(1, _BUFFER_WORDS // step_words))
        # A CUDA graph holds addresses, so every plan buffer must use the ring alike.
        turn = self._strategy.slots()
        if self._config.replay == "on":
            turn = len(self._ring) // math.gcd(len(self._ring), self._advance)
        candidates = self._dataset.sampler.count
        rows = min(builder.nodes, (1 + candidates) * links)
        return StepLayout(
            in_whole_turns(wanted, turn), self._span, links, candidates, rows, self._dataset.horizon
        )

    def restart(self) -> None:
        super().restart()
        self._planner.cached.clear()

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        super().begin(items, epoch, replay)
        self._steps = items
        self._planner.begin(items, self._config.seed, epoch)

    def results(self) -> list[np.ndarray]:
        if self.model.training:
            return list(self._losses[: len(self._steps), None].to("cpu", copy=True).numpy())
        results = self._results[: len(self._steps)].to("cpu", copy=True).numpy()
        if self._dataset.channels:
            return list(results)
        return [
            step[:, :links] for step, links in zip(results, self._dataset.links[self._steps], strict=True)
        ]

    def account(self, batches: slice = slice(None)) -> Account:
        return snapshot_account(
            self._dataset, self._planner, self._steps, self._span, not self.model.attention, self._sees_own
        )

    @torch.no_grad()
    def embeddings(self) -> Tensor:
        """Every node's, after a pass of one step."""
        embeddings: Tensor = self.model([self._snapshot(0, place) for place in range(self._span)], None)
        return embeddings

    def _snapshot(self, batch: int, place: int) -> Snapshot:
        return self._ring[(batch * self._advance + place) % len(self._ring)]

    def _arrivals(self, batch: int) -> Iterator[tuple[int, Arrival, Snapshot, Snapshot]]:
        """Each one's number in the plan, what it needs, its buffers, and those of the snapshot before."""
        arrivals = self.plan_buffers.shape(batch).arrivals
        for number, arrival in enumerate(arrivals):
            place = self._span - len(arrivals) + number
            yield number, arrival, self._snapshot(batch, place), self._snapshot(batch, place - 1)

    def _fetch(self, plan: StepPlan, batch: int) -> None:
        def fetch_signals(out: Tensor, table: Tensor, where: Tensor) -> None:
            if self._dataset.channels:
                copy_record(out.view(-1), table, where, fused=self._fused, on_host=self._on_host)

        for number, arrival, snapshot, _ in self._arrivals(batch):
            if arrival.edges:
                copy_record(
                    snapshot.record, self._records, plan.record[number], fused=self._fused, on_host=True
                )
            if self._sees_own or not arrival.loads:
                fetch_signals(snapshot.signal, self._inputs, plan.signal[number])
        for target, where in zip(self._snapshot(batch, self._span - 1).target, plan.target, strict=True):
            fetch_signals(target, self._targets, where)

    def _read(self, plan: StepPlan, batch: int) -> None:
        for number, arrival, snapshot, previous in self._arrivals(batch):
            if arrival.edges:
                snapshot.rebuild(previous)
            if arrival.loads:
                torch.index_select(self._cache, 0, plan.cache_slot[number], out=snapshot.features[None])
            else:
                snapshot.describe()
            if arrival.stores:
                self._cache.index_copy_(0, plan.cache_slot[number].long(), snapshot.features[None])

    def _update(self, plan: StepPlan, batch: int) -> None:
        snapshots = [self._snapshot(batch, place) for place in range(self._span)]
        self._carried.append(self.model(snapshots, None if self._dataset.channels else plan.row_node))

    def _embed(self, plan: StepPlan, batch: int) -> None:
        task, embeddings, position, seeds = self._task, self._carried.pop(), plan.position.long(), plan.seeds
        head, snapshots = (
            self.model.get_submodule(task.head),
            [self._snapshot(batch, at) for at in range(self._span)],
        )
        if isinstance(task, Forecasting):
            own = torch.cat([snapshot.signal for snapshot in snapshots], dim=1) if self._sees_own else None
            predictions, target = head(embeddings, own), snapshots[-1].target
        else:
            roots = take_rows(embeddings, Slots(seeds.row, seeds.order, seeds.offsets), fused=self._fused)
            predictions, target = task.predict(head, roots), seeds.weight
        if self.model.training:
            if self._sees_own:  # errors count as they do in the table's units
                predictions, target = predictions * self._spreads, target * self._spreads
            self._carried.append(loss := task.loss(head, predictions, target))
            self._losses.index_copy_(0, position, loss.detach()[None])
            return
        if isinstance(task, Forecasting):
            predictions = task.result(predictions, target, self._deviation)
        self._results[:, :, : predictions.shape[1]].index_copy_(0, position, predictions[None])
