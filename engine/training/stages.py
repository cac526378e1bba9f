"""What each stage does to an event model. Every buffer that two lanes share is allocated here, once."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

from engine.kernels.rows import describe_events, gather_rows, scatter_rows
from engine.models.tgn import TGN
from engine.plan.batch import Job
from engine.plan.tape import Plan, TapeLayout
from engine.state.features import Features
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.strategy import STAGES
from engine.training.adam import Adam
from engine.training.tapes import Tapes


class _Slot(NamedTuple):
    """One batch's buffers in the ring."""

    inputs: Tensor  # `read` and `relay` fill its first columns, and `fetch` the rest
    edge_features: Tensor
    node_features: Tensor
    outputs: Tensor  # the rows to write, which later batches may also relay


class EventStages:
    """The executor's `Work`. It leaves each batch's loss, or in evaluation its logits, in `results`."""

    def __init__(
        self,
        model: TGN,
        optimiser: Adam,
        memory: NodeMemory,
        features: Features,
        tapes: Tapes,
        *,
        layout: TapeLayout,
        placement: Placement,
        slots: int,
        max_batches: int,
    ) -> None:
        self._model, self._optimiser, self._memory = model, optimiser, memory
        self._features, self._tapes = features, tapes
        self._weights = list(model.parameters())
        self._fused, self._on_host = model.fused, placement.on_host

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, device=placement.device)

        self._outputs = zeros(slots * 2 * layout.batch_size, model.row_width)
        self._slots = [
            _Slot(
                inputs=zeros(layout.max_rows, model.input_width),
                edge_features=(
                    zeros(layout.max_staged, features.edges.shape[1]) if features.staged else features.edges
                ),
                node_features=zeros(layout.max_rows, features.nodes.shape[1]),
                outputs=outputs,
            )
            for outputs in self._outputs.chunk(slots)
        ]
        self._losses = zeros(max_batches, 1)
        self._logits = zeros(max_batches, 2 * layout.batch_size)
        # What one compute stage hands to the next: memory, then the loss, then the gradients.
        self._carried: list[Tensor] = []
        self.stages: Collection[str] = ()

    def begin(self, job: Job, batches: int, *, training: bool, replay: bool) -> None:
        self._model.train(training)
        self._carried.clear()
        self._tapes.begin(job, batches, replay)
        idle = {"relay"} if job.forwarded_batches == 0 else set()
        self.stages = STAGES.keys() - idle - (set() if training else {"backward", "step"})

    @property
    def results(self) -> Tensor:
        return self._losses if self._model.training else self._logits

    def plan(self, batches: range) -> None:
        self._tapes.plan(batches)

    def cue(self, batches: range, keep_previous: bool) -> Hashable:
        return (*self._tapes.cue(batches, keep_previous), self._model.training)

    def run(self, stage: str, batch: int) -> None:
        with torch.set_grad_enabled(self._model.training):
            getattr(self, f"_{stage}")(self._tapes[batch], self._slots[batch % len(self._slots)])

    def _fetch(self, plan: Plan, slot: _Slot) -> None:
        features, fused = self._features, self._fused
        if features.staged:
            gather_rows(slot.edge_features, features.edges, plan.staged_event, fused=fused, on_host=True)
        if features.nodes.shape[1]:
            gather_rows(slot.node_features, features.nodes, plan.row_node, fused=fused, on_host=self._on_host)
        frequencies = self._model.frequencies
        describe_events(
            slot.inputs, slot.edge_features, plan.row_feature, plan.row_gap, frequencies, fused=fused
        )

    def _read(self, plan: Plan, slot: _Slot) -> None:
        self._memory.read(slot.inputs, plan.read_node)

    def _relay(self, plan: Plan, slot: _Slot) -> None:
        gather_rows(slot.inputs, self._outputs, plan.relay_source, fused=self._fused)

    def _update(self, plan: Plan, slot: _Slot) -> None:
        memory = self._model.update(slot.inputs[: len(plan.row_node)], plan)
        halves = slot.outputs.view(-1, self._model.dim)  # a row is [own memory ‖ the peer's]
        gather_rows(halves, memory.detach(), plan.write_rows, fused=self._fused)
        self._carried.append(memory)

    def _write(self, plan: Plan, slot: _Slot) -> None:
        self._memory.write(slot.outputs, plan.write_node)

    def _embed(self, plan: Plan, slot: _Slot) -> None:
        node_features = slot.node_features[: len(plan.row_node)]
        result = self._model.score(self._carried.pop(), slot.edge_features, node_features, plan)
        if self._model.training:
            result = self._model.scorer.loss(result, plan.event_weight)
            self._carried.append(result)
        # The position comes from the tape, so that one CUDA graph serves any batch.
        scatter_rows(self.results, result.detach().reshape(1, -1), plan.position, fused=self._fused)

    def _backward(self, _plan: Plan, _slot: _Slot) -> None:
        self._carried.extend(torch.autograd.grad(self._carried.pop(), self._weights))

    def _step(self, _plan: Plan, _slot: _Slot) -> None:
        self._optimiser.step(self._carried)
        self._carried.clear()
