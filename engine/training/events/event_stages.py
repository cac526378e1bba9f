"""What each stage does to an event model. Every buffer that two lanes share is allocated here, once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.distributed.process_group import ProcessGroup
from engine.errors import InputError
from engine.kernels.rows import describe_events, gather_rows, scatter_rows
from engine.kernels.take_rows import Slots, take_rows
from engine.kernels.temporal_attention import Neighbourhood
from engine.models.find import memory_model
from engine.models.memory_model import MemoryModel, Roots, Rows
from engine.plan import partition
from engine.plan.buffer import Plan, chunk_of
from engine.plan.planner import Needs, Planner
from engine.state.exchange import Exchange
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.strategies.strategy import Strategy
from engine.training.events.dataset import Dataset
from engine.training.events.traffic import TrafficCounter
from engine.training.plan_buffers import PlanBuffers
from engine.training.stages import Account, Stages


class _Slot(NamedTuple):
    """One batch's buffers in the ring."""

    inputs: Tensor  # `read` and `relay` fill its first columns, and `fetch` the rest
    edge_features: Tensor
    node_features: Tensor
    outputs: Tensor  # the rows to write, which later batches may also relay


class EventStages(Stages):
    def __init__(
        self,
        dataset: Dataset,
        config: RunConfig,
        strategy: Strategy,
        planners: int,
        group: ProcessGroup | None,
    ) -> None:
        self._dataset, graph = dataset, dataset.graph
        edge_width, node_width = graph.edge_features.shape[1], graph.node_features.shape[1]

        if group:
            group.require_alike(
                {"the graph": graph.fingerprint, "its features' widths": [edge_width, node_width]}
            )

        def build() -> MemoryModel:
            model = memory_model(config.model)(config, edge_width)
            model._add_common_layers(node_width)
            return model

        super().__init__(build, config, strategy, group)
        model, placement = self.model, Placement(self._device, on_host=config.placement == "host")
        self._on_host = placement.on_host
        self._features = features = dataset.features(placement)
        mails = dataset.mails(config.neighbours) if model.has_mailbox else None
        self.spares = dataset.spares(config)
        needs = Needs(config.neighbours * model.samples_neighbours, mails, features.staged, self.spares)
        self._planner = Planner(
            dataset.history, config, strategy, needs, planners, group.rank if group else 0
        )
        layout = self._layout = self._planner.layout
        self.batch_size = self._planner.batch_size

        self._exchange, held = None, graph.nodes + len(self.spares.nodes)
        if group:
            self.owners = self._partition(dataset, group).with_spares(self.spares.nodes)
            held = int((self.owners.worker == group.rank).sum())
            self._exchange = Exchange(self._planner, group, self.owners, strategy, self._device, self._fused)
        self.memory = NodeMemory(held * layout.units, 2 * model.dim, placement, fused=self._fused)
        self.plan_buffers = PlanBuffers(layout, self._exchange or self._planner, self._device)

        self._outputs = self._zeros(strategy.slots() * 2 * layout.local_batch, 2 * model.dim)
        self._slots = [
            _Slot(
                inputs=self._zeros(layout.max_rows * layout.units, model.input_width),
                edge_features=self._zeros(layout.max_staged, edge_width)
                if features.staged
                else features.edges,
                node_features=self._zeros(layout.max_rows, node_width),
                outputs=outputs,
            )
            for outputs in self._outputs.chunk(strategy.slots())
        ]
        self._mailed = self._zeros(layout.writes * model.has_mailbox, 2 * model.dim)
        max_batches = -(-graph.events // self.batch_size)
        self._losses = self._zeros(max_batches, 1)
        self._logits = placement.zeros((max_batches, 2 * layout.local_batch), "the links' scores")
        self._memory_held = False

    def _partition(self, dataset: Dataset, group: ProcessGroup) -> partition.Owners:
        if self._config.partition == "balanced":
            demand = self._planner.demand(dataset.train, dataset.negatives.of(epoch=0))
            return partition.balanced(np.stack(group.all_gather(demand), axis=1))
        return getattr(partition, f"by_{self._config.partition}")(dataset.graph.nodes, group.size)

    def new_epoch(self) -> None:
        self.memory.reset()

    def hold_memory(self, event: int) -> None:
        """From now on nothing is written, and every batch sees memory as one that starts at `event` does."""
        self._memory_held = True
        self._planner.miss_writes_from(event)

    def pending_state(self) -> dict[str, Tensor]:
        pending = super().pending_state() | {"memory": self.memory.rows}
        if self._strategy.forwarded_batches:
            pending["forwarded"] = self._outputs
        if self._strategy.stale_batches:
            width = 2 * self.model.dim
            pending |= {f"read{at}": slot.inputs.data[:, :width] for at, slot in enumerate(self._slots)}
        return pending

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        super().begin(items, epoch, replay)
        self._events = items
        # Other batches would start within times whose writes have no spare rows to go to.
        assert self._memory_held or items.start in self._dataset.batch_starts(self.batch_size)
        self._planner.begin(items, epoch, self._dataset.negatives.of(epoch))
        if self._exchange:
            self._exchange.chunks = self.chunks
        if not self._strategy.forwarded_batches:
            self.stages.discard("relay")
        if self._memory_held:
            self.stages.discard("write")

    def results(self) -> list[np.ndarray]:
        starts = range(0, len(self._events), self.batch_size)
        mine = self._results[: len(starts)].to("cpu", copy=True).numpy()
        shares = self._group.all_gather(mine) if self._group else [mine]
        if self.model.training:
            return list(np.sum(shares, axis=0))
        logits = np.concatenate([local_batch.reshape(len(starts), 2, -1) for local_batch in shares], axis=2)
        sizes = [min(self.batch_size, len(self._events) - start) for start in starts]
        return [batch[:, :size] for batch, size in zip(logits, sizes, strict=True)]

    def account(self, batches: slice = slice(None)) -> Account:
        features, counts = self._features, self._planner.counts[batches]
        widths = (2 * self.model.dim, features.edges.shape[1], features.nodes.shape[1])
        counter = TrafficCounter(counts, *widths, self._gradients.bytes, features.staged)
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
        if not self.model.has_mailbox:
            described = (slot.edge_features, plan.row_feature, plan.row_gap, self.model.frequencies.detach())
            describe_events(slot.inputs, *described, fused=fused)

    def _read(self, plan: Plan, batch: int, chunk: int = -1) -> None:
        chunk %= self.chunks
        part = chunk_of(len(plan.row_node), chunk, self.chunks, self._layout.units)
        # Through `data`, or autograd would take this for a change to the chunks that it has saved.
        inputs = self._slot(batch).inputs.data[part]
        self.memory.read(inputs, plan.read_node[part])
        if self._exchange:
            self._exchange.pull("read", batch, chunk, inputs, self.memory.table, self._on_host)

    def _relay(self, plan: Plan, batch: int) -> None:
        inputs = self._slot(batch).inputs
        gather_rows(inputs, self._outputs, plan.relay_source, fused=self._fused)
        if self._exchange:
            self._exchange.pull("relay", batch, 0, inputs, self._outputs, on_host=False)

    def _update(self, plan: Plan, batch: int, chunk: int = -1) -> None:
        slot, model = self._slot(batch), self.model
        part = chunk_of(len(plan.row_node), chunk % self.chunks, self.chunks)
        inputs = slot.inputs[:: self._layout.units][part]
        mailbox = self._neighbourhood(plan, slot, part, 0.0) if model.has_mailbox else None
        if model.frequencies.requires_grad and not model.has_mailbox:  # `fetch` takes no gradients
            code = model.time_code(torch.where(plan.row_feature[part] >= 0, plan.row_gap[part], -1))
            inputs = torch.cat([inputs[:, : -model.dim], code], dim=1)
        rows = Rows(inputs, inputs[:, : model.dim], plan.row_feature[part], slot.inputs, mailbox)
        self._carried.append(self._check("update", model.update(rows), len(inputs)))
        if chunk == -1:
            self._carried[:] = [torch.cat(self._carried) if self.chunks > 1 else self._carried[0]]
            halves = slot.outputs.view(-1, model.dim)  # a row is [own memory ‖ the peer's]
            gather_rows(halves, self._carried[0].detach().contiguous(), plan.write_rows, fused=self._fused)

    def _write(self, plan: Plan, batch: int) -> None:
        rows = outputs = self._slot(batch).outputs
        if self.model.has_mailbox:  # a mail goes to several slots
            gather_rows(rows := self._mailed, outputs, plan.write_source, fused=self._fused)
        self.memory.write(rows, plan.write_node)
        if self._exchange:
            self._exchange.push(batch, outputs, self.memory.table, self._on_host)

    def _embed(self, plan: Plan, batch: int) -> None:
        slot, model, nodes = self._slot(batch), self.model, self._carried.pop()
        if model.node_projection is not None:
            nodes = nodes + model.node_projection(slot.node_features[: len(nodes)])
        memory = take_rows(nodes, Slots(plan.root_row, plan.root_order, plan.root_offsets), fused=self._fused)
        around = self._neighbourhood(plan, slot, slice(None), self._config.dropout * model.training)
        embeddings = model.embed(Roots(memory, plan.root_age, nodes, around))
        result = model.scorer(self._check("embed", embeddings, len(memory)))
        if model.training:
            result = model.scorer.loss(result, plan.event_weight)
            self._carried.append(result)
        # The position comes from the plan buffer, so that one CUDA graph serves any batch.
        scatter_rows(self._results, result.detach().reshape(1, -1), plan.position, fused=self._fused)

    def _neighbourhood(self, plan: Plan, slot: _Slot, part: slice, dropout: float) -> Neighbourhood:
        return Neighbourhood(
            features=slot.edge_features,
            frequencies=self.model.frequencies,
            slots=Slots(plan.neighbour_row[part], plan.neighbour_order, plan.neighbour_offsets),
            feature=plan.neighbour_feature[part],
            age=plan.neighbour_age[part],
            dropout_mask=plan.dropout_mask[part],
            dropout=dropout,
        )

    def _check(self, method: str, result: Tensor, rows: int) -> Tensor:
        """Kernels would read a user's result of another shape or type out of bounds."""
        wanted = ((rows, self.model.dim), torch.float32, self._device.type)
        got = (
            (tuple(result.shape), result.dtype, result.device.type) if isinstance(result, Tensor) else result
        )
        if got != wanted:
            raise InputError(
                f"`{method}` of {self._config.model} must return a tensor of {wanted}, not {got}."
            )
        return result
