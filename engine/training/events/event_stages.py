"""What each stage does to an event model."""

import copy
from typing import Self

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
from engine.models.event_model import EventModel, Roots
from engine.models.find import find_model
from engine.models.memory_model import Rows
from engine.nn.dropout import Dropout, draw_masks
from engine.plan import partition
from engine.plan.candidates import Sampler
from engine.plan.demand import count_demand
from engine.plan.parts import Plan, chunk_of
from engine.plan.planner import Needs, Planner
from engine.plan.ranking import FIRST_RANKED, Ranking
from engine.state.disk import DiskFeatures
from engine.state.memory import NodeMemory
from engine.state.placement import Placement
from engine.state.sharded import ShardedMemory
from engine.strategies.strategy import DISK, MEMORY_STAGES, Strategy
from engine.training.events.dataset import Dataset
from engine.training.events.ring import Ring, Slot
from engine.training.events.scoring import add_layers, rank_round, require_shape
from engine.training.events.traffic import TrafficCounter
from engine.training.plan_buffers import PlanBuffers
from engine.training.stages import Account, Stages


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
        if config.layers > model_class.max_layers:
            raise InputError(
                f"{model_class.__name__} takes at most --layers {model_class.max_layers}. For more, raise "
                "its `max_layers`, and embed with `roots.through`."
            )

        def build() -> EventModel:
            pool = len(dataset.sampler.in_training) if config.pair_history else None
            return add_layers(model_class(config, edge_width), dataset.task, node_width, pool)

        super().__init__(build, dataset.task, config, strategy, group)
        self._planners, self.has_state = planners, spec.state is not None
        self._take_up(dataset)
        drops = self._needs.dropout_keys and config.dropout
        self._masks = draw_masks(config.dropout, self._device) if drops else None

    def on(self, dataset: Dataset, config: RunConfig) -> Self:
        """Stages that evaluate this very model on another graph, with a memory of their own."""
        other = copy.copy(self)
        other._config, other._carried = config, []
        other._take_up(dataset)
        return other

    def _take_up(self, dataset: Dataset) -> None:
        placement, self._dataset = self._config.placement, dataset
        self._placement = Placement(self._device, placement == "host", placement == "disk")
        self._features = dataset.features(self._placement, self._group)
        needs = dataset.needs(self._config, self._features.staged)
        self.spares, self._memory_held = needs.spares, False
        self._plan_for(needs)
        self.memory = self._place_memory(2 * self.model.dim, self._placement)
        self._allocate()

    def against(self, sampler: Sampler, strategy: Strategy) -> Self:
        """Stages that evaluate this very model, on its memory, against other negatives."""
        other = copy.copy(self)
        other._strategy = strategy
        other._plan_for(self._needs._replace(sampler=sampler))
        other.memory = self.memory.planned_by(other._planner, strategy)
        other._allocate()
        return other

    def _plan_for(self, needs: Needs) -> None:
        self._needs, self.rounds, history = needs, needs.sampler.rounds, self._dataset.history
        self._planner = Planner(
            history,
            self._config,
            self._strategy,
            needs,
            self._planners,
            self._group.rank,
            self._group.agree_on_largest,
        )
        self._layout, self.batch_size = self._planner.layout, self._planner.batch_size

    def _allocate(self) -> None:
        layout, sampler = self._layout, self._needs.sampler
        source = self._dataset.graph.edge_features
        self._disk = (
            DiskFeatures(source, self.memory, self._planner, self._device) if self._features.on_disk else None
        )
        self.plan_buffers = PlanBuffers(self.memory.layout, self._disk or self.memory, self._device)
        widths = (2 * self.model.dim, self.model.input_width) if self.has_state else (0, 0)
        self._ring = Ring(self._zeros, self._strategy.slots(), layout, self._features, *widths)
        batches = -(-self._dataset.graph.events // self.batch_size)
        self._losses, self._ranks = self._zeros(batches, 1), isinstance(sampler, Ranking)
        if self._ranks:  # rounds add to their batch's row, which takes the device's own memory
            self._logits = self._zeros(batches, (FIRST_RANKED + 1) * layout.local_batch)
        else:
            self._logits = self._placement.zeros(
                (batches, self._dataset.task.count_outputs(sampler) * layout.local_batch),
                "the events' scores",
            )

    def _place_memory(self, width: int, placement: Placement) -> NodeMemory:
        planner, group, nodes = self._planner, self._group, self._dataset.graph.nodes
        if not (isinstance(group, WorkerGroup) and self.has_state):
            return NodeMemory(planner, nodes + len(self.spares.nodes), width, placement, self._fused)
        if self._config.partition == "balanced":
            mine = count_demand(planner, self._needs, nodes, group, self._strategy.dedup, self._dataset.train)
            owners = partition.balanced(np.stack(group.all_gather(mine), axis=1))
        else:
            owners = getattr(partition, f"by_{self._config.partition}")(nodes, group.size)
        owners = owners.with_spares(self.spares.nodes)
        return ShardedMemory(planner, owners, width, placement, self._fused, group, self._strategy)

    def restart(self) -> None:
        super().restart()
        if self._disk:  # or a comparison's repeats would find all that they need
            self._disk.cache.clear()

    def read_disk(self) -> None:
        assert self._disk is not None
        self._disk.read()

    def new_epoch(self) -> None:
        self.memory.rows.zero_()

    def ownership(self) -> dict[str, Tensor]:
        return self.memory.ownership()

    def hold_memory(self, event: int) -> None:
        """From now on nothing is written, and every batch sees memory as one that starts at `event` does."""
        self._memory_held = True
        self._planner.miss_writes_from(event)

    def pending_state(self) -> dict[str, Tensor]:
        if not self.has_state:
            return super().pending_state()
        pending = super().pending_state() | {"memory": self.memory.rows}
        if self._strategy.forwarded_batches:
            pending["forwarded"] = self._ring.outputs
        if self._strategy.stale_batches:
            width = 2 * self.model.dim
            pending |= {f"read{at}": slot.inputs.data[:, :width] for at, slot in enumerate(self._ring.slots)}
        return pending

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        super().begin(items, epoch, replay)
        self._events = items
        # Other batches would start within times whose writes have no spare rows to go to.
        assert self._memory_held or items.start in self._dataset.batch_starts(self.batch_size)
        self._planner.begin(items, epoch)
        if not self._strategy.forwarded_batches:
            self.stages.discard("relay")
        if self._memory_held:
            self.stages.discard("write")
        if not self.has_state:
            self.stages -= set(MEMORY_STAGES)
        if self._disk:
            self.stages.add(DISK)
        if self._ranks:
            self._logits.zero_()
        self.limit_to(*[range(len(self._planner.counts))] * 2)

    def limit_to(self, steps: range, reads: range) -> None:
        self.memory.begin(self.chunks, reads, steps if "write" in self.stages else range(0))

    def results(self) -> list[np.ndarray]:
        starts = range(0, len(self._events), self.batch_size)
        mine = self._results[: len(starts)].to("cpu", copy=True).numpy()
        parts = self._group.all_gather(mine)
        if self.model.training:
            return list(np.sum(parts, axis=0))
        logits = np.concatenate(
            [part.reshape(len(starts), -1, self._layout.local_batch) for part in parts], axis=2
        )
        sizes = [min(self.batch_size, len(self._events) - start) for start in starts]
        return [batch[:, :size] for batch, size in zip(logits, sizes, strict=True)]

    def account(self, batches: slice = slice(None)) -> Account:
        features, counts = self._features, self._planner.counts[batches]
        widths = (2 * self.model.dim, features.edges.shape[1], features.nodes.shape[1])
        counter = TrafficCounter(counts, *widths, self._gradients.bytes, features.staged)
        summed = len(counts) * self._group.ring_bytes(self._gradients.bytes) * ("sync" in self.stages)
        return Account(counter.traffic(self.memory.traffic(), summed), counter.moved)

    @property
    def _results(self) -> Tensor:
        return self._losses if self.model.training else self._logits

    def _fetch(self, plan: Plan, batch: int) -> None:
        slot, features, fused = self._ring[batch], self._features, self._fused
        if features.staged:
            table = self._disk.table if self._disk else features.edges
            gather_rows(slot.edge_features, table, plan.staged_event, fused=fused, on_host=not self._disk)
        if features.nodes.shape[1]:
            on_host = self._placement.on_host
            gather_rows(slot.node_features, features.nodes, plan.row_node, fused=fused, on_host=on_host)
        if self.has_state and not self.model.has_mailbox:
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
        inputs = self._ring[batch].inputs.data[part]
        self.memory.read(inputs, plan, part, chunk)

    def _relay(self, plan: Plan, batch: int) -> None:
        self.memory.relay(self._ring[batch].inputs, self._ring.outputs, plan)

    def _update(self, plan: Plan, batch: int, chunk: int = -1) -> None:
        slot, model = self._ring[batch], self.model
        part = chunk_of(len(plan.row_node), chunk % self.chunks, self.chunks)
        inputs = slot.inputs[:: self._layout.units][part]
        mailbox = self._neighbourhood(plan, slot, 0, part, 0.0) if model.has_mailbox else None
        if model.frequencies.requires_grad and not model.has_mailbox:  # `fetch` takes no gradients
            code = model.time_code(torch.where(plan.memory.feature[part] >= 0, plan.memory.gap[part], -1))
            inputs = torch.cat([inputs[:, : -code.shape[1]], code], dim=1)
        rows = Rows(inputs, inputs[:, : model.dim], plan.memory.feature[part], slot.inputs, mailbox)
        self._carried.append(require_shape(model, "update", model.update(rows), len(inputs), model.dim))
        if chunk == -1:
            self._carried[:] = [torch.cat(self._carried) if self.chunks > 1 else self._carried[0]]
            halves = slot.outputs.view(-1, model.dim)  # a row is [own memory ‖ the peer's]
            gather_rows(
                halves, self._carried[0].detach().contiguous(), plan.memory.write_rows, fused=self._fused
            )

    def _write(self, plan: Plan, batch: int) -> None:
        rows = outputs = self._ring[batch].outputs
        if self.model.has_mailbox:  # a mail goes to several slots
            gather_rows(rows := self._ring.mailed, outputs, plan.memory.write_source, fused=self._fused)
        self.memory.write(rows, plan)

    def _embed(self, plan: Plan, batch: int) -> None:
        roots = self._roots(plan, self._ring[batch])
        result = self._dataset.task.run(self.model, roots, plan, self._needs.sampler)
        if self.model.training:
            self._carried.append(result)
        # The position comes from the plan buffer, so that one CUDA graph serves any batch.
        if self._ranks:
            self._logits.index_add_(0, plan.position, rank_round(result, plan.pairs.present).view(1, -1))
        else:
            scatter_rows(self._results, result.detach().reshape(1, -1), plan.position, fused=self._fused)

    def _roots(self, plan: Plan, slot: Slot) -> Roots:
        model, seeds, roots = self.model, plan.seeds, len(plan.seeds.age)
        nodes = self._carried.pop() if self.has_state else seeds.age.new_zeros(len(plan.row_node), model.dim)
        if model.node_projection is not None:
            nodes = nodes + model.node_projection(slot.node_features[: len(nodes)])
        targets = take_rows(nodes, Slots(seeds.row, seeds.order, seeds.offsets), fused=self._fused)
        rate, layers = self._config.dropout * model.training, range(len(plan.hops))
        hops = tuple(
            self._neighbourhood(plan, slot, layer, slice(len(plan.hops[layer].row)), rate) for layer in layers
        )
        dropout = Dropout(self._masks if model.training else None, plan.dropout_key)
        memory, farther = targets, targets.detach()[:0]
        if len(hops) > 1:  # with one, a split would only cost backward a copy
            memory, farther = targets.tensor_split([roots])
        rows, walks = seeds.row[:roots], plan.row_walks
        return Roots(memory, seeds.age, nodes, hops[-1], rows, walks, dropout, farther, hops[:-1])

    def _neighbourhood(
        self, plan: Plan, slot: Slot, layer: int, part: slice, dropout: float
    ) -> Neighbourhood:
        first, block = plan.hops[0], plan.hops[layer]
        return Neighbourhood(
            features=slot.edge_features,
            frequencies=self.model.frequencies,
            slots=Slots(block.row[part], block.order, block.offsets),
            feature=first.feature[part],
            age=first.age[part],
            dropout_mask=block.dropout_mask[part],
            dropout=dropout,
        )
