"""What each stage does to an event model. Every buffer that two lanes share is allocated here, once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from engine.config import RunConfig
from engine.distributed.group import ProcessGroup
from engine.distributed.worker_group import WorkerGroup
from engine.errors import InputError
from engine.kernels.rows import describe_events, gather_rows, scatter_rows
from engine.kernels.take_rows import Slots, take_rows
from engine.kernels.temporal_attention import Neighbourhood
from engine.models.find import find_model
from engine.models.memory_model import MemoryModel, Roots, Rows
from engine.nn.linear import Linear
from engine.plan import partition
from engine.plan.parts import Plan, chunk_of
from engine.plan.planner import Needs, Planner
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.state.sharded import ShardedMemory
from engine.strategies.strategy import Strategy
from engine.training.events.dataset import Dataset
from engine.training.events.traffic import TrafficCounter
from engine.training.plan_buffers import PlanBuffers
from engine.training.stages import Account, Stages
from engine.training.tasks.task import Task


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
        group: ProcessGroup,
    ) -> None:
        self._dataset, graph = dataset, dataset.graph
        edge_width, node_width = graph.edge_features.shape[1], graph.node_features.shape[1]
        if config.distributed:  # a large graph's fingerprint takes a while
            group.require_alike(
                {"the graph": graph.fingerprint, "its features' widths": [edge_width, node_width]}
            )
        model_class, spec = find_model(config.model)

        def build() -> MemoryModel:
            return _add_layers(model_class(config, edge_width), dataset.task, node_width)

        super().__init__(build, dataset.task, config, strategy, group)
        model, placement = self.model, Placement(self._device, on_host=config.placement == "host")
        self._on_host = placement.on_host
        self._features = features = dataset.features(placement)
        mails = dataset.mails(config.neighbours) if spec.state == "mailbox" else None
        self.spares = dataset.spares(config)
        needs = Needs(
            dataset.sampler,
            spec.fan_outs(config.neighbours, config.layers),
            mails,
            features.staged,
            self.spares,
        )
        self._planner = Planner(dataset.history, config, strategy, needs, planners, group.rank)
        layout = self._layout = self._planner.layout
        self.batch_size = self._planner.batch_size
        self.memory = self._place_memory(2 * model.dim, placement)
        self.plan_buffers = PlanBuffers(layout, self.memory, self._device)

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
        self._logits = placement.zeros(
            (max_batches, layout.candidates * layout.local_batch), "the links' scores"
        )
        self._memory_held = False

    def _place_memory(self, width: int, placement: Placement) -> NodeMemory:
        planner, group, nodes = self._planner, self._group, self._dataset.graph.nodes
        if not isinstance(group, WorkerGroup):
            return NodeMemory(planner, nodes + len(self.spares.nodes), width, placement, self._fused)
        if self._config.partition == "balanced":
            owners = partition.balanced(
                np.stack(group.all_gather(planner.demand(self._dataset.train)), axis=1)
            )
        else:
            owners = getattr(partition, f"by_{self._config.partition}")(nodes, group.size)
        owners = owners.with_spares(self.spares.nodes)
        return ShardedMemory(planner, owners, width, placement, self._fused, group, self._strategy)

    def new_epoch(self) -> None:
        self.memory.rows.zero_()

    def ownership(self) -> dict[str, Tensor]:
        return self.memory.ownership()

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
        self._planner.begin(items, epoch)
        self.memory.chunks = self.chunks
        if not self._strategy.forwarded_batches:
            self.stages.discard("relay")
        if self._memory_held:
            self.stages.discard("write")

    def results(self) -> list[np.ndarray]:
        starts = range(0, len(self._events), self.batch_size)
        mine = self._results[: len(starts)].to("cpu", copy=True).numpy()
        parts = self._group.all_gather(mine)
        if self.model.training:
            return list(np.sum(parts, axis=0))
        logits = np.concatenate(
            [part.reshape(len(starts), self._layout.candidates, -1) for part in parts], axis=2
        )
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
            described = (
                slot.edge_features,
                plan.memory.feature,
                plan.memory.gap,
                self.model.frequencies.detach(),
            )
            describe_events(slot.inputs, *described, fused=fused)

    def _read(self, plan: Plan, batch: int, chunk: int = -1) -> None:
        chunk %= self.chunks
        part = chunk_of(len(plan.row_node), chunk, self.chunks, self._layout.units)
        # Through `data`, or autograd would take this for a change to the chunks that it has saved.
        inputs = self._slot(batch).inputs.data[part]
        self.memory.read(inputs, plan.memory.read[part], batch, chunk)

    def _relay(self, plan: Plan, batch: int) -> None:
        self.memory.relay(self._slot(batch).inputs, self._outputs, plan.memory, batch)

    def _update(self, plan: Plan, batch: int, chunk: int = -1) -> None:
        slot, model = self._slot(batch), self.model
        part = chunk_of(len(plan.row_node), chunk % self.chunks, self.chunks)
        inputs = slot.inputs[:: self._layout.units][part]
        mailbox = self._neighbourhood(plan, slot, part, 0.0) if model.has_mailbox else None
        if model.frequencies.requires_grad and not model.has_mailbox:  # `fetch` takes no gradients
            code = model.time_code(torch.where(plan.memory.feature[part] >= 0, plan.memory.gap[part], -1))
            inputs = torch.cat([inputs[:, : -model.dim], code], dim=1)
        rows = Rows(inputs, inputs[:, : model.dim], plan.memory.feature[part], slot.inputs, mailbox)
        self._carried.append(self._check("update", model.update(rows), len(inputs)))
        if chunk == -1:
            self._carried[:] = [torch.cat(self._carried) if self.chunks > 1 else self._carried[0]]
            halves = slot.outputs.view(-1, model.dim)  # a row is [own memory ‖ the peer's]
            gather_rows(
                halves, self._carried[0].detach().contiguous(), plan.memory.write_rows, fused=self._fused
            )

    def _write(self, plan: Plan, batch: int) -> None:
        rows = outputs = self._slot(batch).outputs
        if self.model.has_mailbox:  # a mail goes to several slots
            gather_rows(rows := self._mailed, outputs, plan.memory.write_source, fused=self._fused)
        self.memory.write(rows, outputs, plan.memory, batch)

    def _embed(self, plan: Plan, batch: int) -> None:
        slot, model, nodes, seeds = self._slot(batch), self.model, self._carried.pop(), plan.seeds
        if model.node_projection is not None:
            nodes = nodes + model.node_projection(slot.node_features[: len(nodes)])
        memory = take_rows(nodes, Slots(seeds.row, seeds.order, seeds.offsets), fused=self._fused)
        around = self._neighbourhood(plan, slot, slice(None), self._config.dropout * model.training)
        embeddings = model.embed(Roots(memory, seeds.age, nodes, around))
        result = self.head(self._check("embed", embeddings, len(memory)))
        if model.training:
            result = self._task.loss(self.head, result, seeds.weight)
            self._carried.append(result)
        # The position comes from the plan buffer, so that one CUDA graph serves any batch.
        scatter_rows(self._results, result.detach().reshape(1, -1), plan.position, fused=self._fused)

    def _neighbourhood(self, plan: Plan, slot: _Slot, part: slice, dropout: float) -> Neighbourhood:
        (block,) = plan.hops
        return Neighbourhood(
            features=slot.edge_features,
            frequencies=self.model.frequencies,
            slots=Slots(block.row[part], block.order, block.offsets),
            feature=block.feature[part],
            age=block.age[part],
            dropout_mask=block.dropout_mask[part],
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


def _add_layers(model: MemoryModel, task: Task, node_features: int) -> MemoryModel:
    """Those that every event model has. A user's may not have taken their names, nor misshapen φ."""
    name, given = type(model).__name__, model.frequencies
    for taken in (task.head, "node_projection"):
        if hasattr(model, taken):
            raise InputError(
                f"{name} defines `{taken}`, which is the name of a layer that the engine adds and calls "
                "itself. Remove it, or give it another name and call it from `update` or `embed`."
            )
    if not isinstance(given, Tensor) or (given.shape, given.dtype) != ((model.dim,), torch.float32):
        raise InputError(f"`frequencies` of {name} must be a float32 tensor of {model.dim}, as --dim is.")
    given.data = given.data.contiguous()
    model.add_module(task.head, task.build_head(model.dim, model.fused))
    projection = Linear(node_features, model.dim, fused=model.fused) if node_features else None
    model.add_module("node_projection", projection)
    return model
