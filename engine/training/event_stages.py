"""What each stage does to an event model. Every buffer that two lanes share is allocated here, once."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from engine.config import RunConfig
from engine.kernels.rows import describe_events, gather_rows, scatter_rows
from engine.models.tgn import TGN
from engine.plan.batch import Job
from engine.plan.planner import Planner, tape_layout
from engine.plan.tape import Plan
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy
from engine.training.dataset import Dataset
from engine.training.stages import Account, Stages
from engine.training.tapes import Tapes
from engine.training.traffic import TrafficCounter


class _Slot(NamedTuple):
    """One batch's buffers in the ring."""

    inputs: Tensor  # `read` and `relay` fill its first columns, and `fetch` the rest
    edge_features: Tensor
    node_features: Tensor
    outputs: Tensor  # the rows to write, which later batches may also relay


class EventStages(Stages):
    def __init__(self, dataset: Dataset, config: RunConfig, strategy: Strategy, planners: int) -> None:
        graph = dataset.graph
        widths = (graph.edge_features.shape[1], graph.node_features.shape[1])
        super().__init__(lambda: TGN(config, *widths), config, strategy)
        model, placement = self.model, Placement(self._device, on_host=config.placement == "host")
        self._on_host = placement.on_host
        self._features = features = dataset.features(placement)
        self.memory = NodeMemory(graph.nodes, model.row_width, placement, fused=self._fused)

        layout = tape_layout(dataset.history, config, strategy, features.staged)
        self.batch_size = layout.batch_size
        self._planner = Planner(dataset.history, layout, planners)
        self.tapes = Tapes(layout, self._planner, self._device)

        slots = strategy.slots()
        self._outputs = self._zeros(slots * 2 * layout.batch_size, model.row_width)
        self._slots = [
            _Slot(
                inputs=self._zeros(layout.max_rows, model.input_width),
                edge_features=self._zeros(layout.max_staged, widths[0])
                if features.staged
                else features.edges,
                node_features=self._zeros(layout.max_rows, widths[1]),
                outputs=outputs,
            )
            for outputs in self._outputs.chunk(slots)
        ]
        max_batches = -(-graph.events // layout.batch_size)
        self._losses = self._zeros(max_batches, 1)
        self._logits = self._zeros(max_batches, 2 * layout.batch_size)

    def new_epoch(self) -> None:
        self.memory.reset()

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        super().begin(items, epoch, replay)
        self._events = items
        job = Job(
            start=items.start,
            stop=items.stop,
            batch_size=self.batch_size,
            seed=self._config.seed,
            epoch=epoch,
            dropout=self._config.dropout if self.model.training else 0.0,
            dedup=self._strategy.dedup,
            stage_features=self._features.staged,
            forwarded_batches=self._strategy.forwarded_batches,
            slots=len(self._slots),
        )
        self._planner.begin(job)
        if not job.forwarded_batches:
            self.stages = set(self.stages) - {"relay"}

    def results(self) -> list[np.ndarray]:
        sizes = [
            len(self._events[start:][: self.batch_size])
            for start in range(0, len(self._events), self.batch_size)
        ]
        values = self._results[: len(sizes)].to("cpu", copy=True).numpy()
        if self.model.training:
            return list(values)
        return [logits.reshape(2, -1)[:, :size] for logits, size in zip(values, sizes, strict=True)]

    def account(self) -> Account:
        features = self._features
        widths = (self.model.row_width, features.edges.shape[1], features.nodes.shape[1])
        counter = TrafficCounter(self._planner.counts, *widths, staged=features.staged)
        return Account(counter.traffic(), counter.moved)

    @property
    def _results(self) -> Tensor:
        return self._losses if self.model.training else self._logits

    def _slot(self, batch: int) -> _Slot:
        return self._slots[batch % len(self._slots)]

    def _fetch(self, plan: Plan, batch: int) -> None:
        slot, features, fused = self._slot(batch), self._features, self._fused
        if features.staged:
            gather_rows(slot.edge_features, features.edges, plan.staged_event, fused=fused, on_host=True)
        if features.nodes.shape[1]:
            gather_rows(slot.node_features, features.nodes, plan.row_node, fused=fused, on_host=self._on_host)
        frequencies = self.model.frequencies
        describe_events(
            slot.inputs, slot.edge_features, plan.row_feature, plan.row_gap, frequencies, fused=fused
        )

    def _read(self, plan: Plan, batch: int) -> None:
        self.memory.read(self._slot(batch).inputs, plan.read_node)

    def _relay(self, plan: Plan, batch: int) -> None:
        gather_rows(self._slot(batch).inputs, self._outputs, plan.relay_source, fused=self._fused)

    def _update(self, plan: Plan, batch: int) -> None:
        slot = self._slot(batch)
        memory = self.model.update(slot.inputs[: len(plan.row_node)], plan)
        halves = slot.outputs.view(-1, self.model.dim)  # a row is [own memory ‖ the peer's]
        gather_rows(halves, memory.detach(), plan.write_rows, fused=self._fused)
        self._carried.append(memory)

    def _write(self, plan: Plan, batch: int) -> None:
        self.memory.write(self._slot(batch).outputs, plan.write_node)

    def _embed(self, plan: Plan, batch: int) -> None:
        slot = self._slot(batch)
        node_features = slot.node_features[: len(plan.row_node)]
        result = self.model.score(self._carried.pop(), slot.edge_features, node_features, plan)
        if self.model.training:
            result = self.model.scorer.loss(result, plan.event_weight)
            self._carried.append(result)
        # The position comes from the tape, so that one CUDA graph serves any batch.
        scatter_rows(self._results, result.detach().reshape(1, -1), plan.position, fused=self._fused)
