"""What the stages of every model have in common: the way to each one's method, and the last three."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.distributed.group import ProcessGroup
from engine.nn.pair_scorer import Perceptron
from engine.plan.random import EVALUATION_EPOCH
from engine.profile.run import Traffic
from engine.strategies.strategy import Strategy, parse_chunk
from engine.training.adam import Adam
from engine.training.gradients import Gradients
from engine.training.plan_buffers import PlanBuffers
from engine.training.seeding import SeededDraws
from engine.training.tasks.task import Task
from engine.util.failures import name_stage
from engine.util.resources import require_free_memory


class Account(NamedTuple):
    """What a pass moved, counted from its plan."""

    traffic: Traffic
    moved: Callable[[str, range], tuple[int, int]]
    """The rows that a stage handled in some batches, and the bytes that it moved."""
    snapshots: pd.DataFrame | None = None


class Stages(ABC):
    """The executor's `Work`. A model's stage s is `_s`, of the batch's plan and number, and any chunk's."""

    batch_size: int
    """How many of the dataset's items, events or steps, make a batch."""
    plan_buffers: PlanBuffers
    rounds = 1
    """The steps that a batch takes."""
    has_state = False
    """Whether a batch leaves anything for later ones."""

    def __init__(
        self,
        build: Callable[[], nn.Module],
        task: Task,
        config: RunConfig,
        strategy: Strategy,
        group: ProcessGroup,
    ) -> None:
        self._task, self._config, self._strategy, self._group = task, config, strategy, group
        self.chunks = 1
        self._device, self._fused = torch.device(config.device), config.kernels == "fused"
        with SeededDraws(config.seed):  # on the CPU, so that every device starts alike
            self.model: Any = build()
        # A user's model may draw from a generator that the seed does not reach.
        group.broadcast(self.model.cpu().state_dict().values())
        self.model.to(self._device)
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self._optimiser = Adam(weights, self._learning_rates(weights), fused=self._fused)
        self._gradients = Gradients(
            weights, self._optimiser, group, config.distributed, strategy.late_gradients
        )
        self._first_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        # What one compute stage hands to the next: memories or embeddings, then the loss.
        self._carried: list[Tensor] = []
        self.stages: set[str] = set()

    def _learning_rates(self, weights: list[nn.Parameter]) -> list[float]:
        rate = self._config.learning_rate or 0.0
        small = [layer for layer in self.model.modules() if isinstance(layer, Perceptron)]
        own = {weight: layer.learning_rate(rate) for layer in small for weight in layer.parameters()}
        return [own.get(weight, rate) for weight in weights]

    def restart(self) -> None:
        """Forget all that training has changed: in place, since CUDA graphs hold the addresses."""
        self.model.load_state_dict(self._first_weights)
        self._optimiser.reset()
        self.new_epoch()

    def new_epoch(self) -> None:  # noqa: B027 (only some models carry state from batch to batch)
        """Forget what earlier batches left for later ones."""

    def learned_state(self) -> dict[str, Tensor]:
        """The weights and Adam's state: the tensors themselves, so that a checkpoint can fill them."""
        weights = {f"weight.{name}": tensor for name, tensor in self.model.state_dict().items()}
        return weights | self._by_weight(self._optimiser.state())

    def pending_state(self) -> dict[str, Tensor]:
        """Likewise, all else that the batches so far have left for the rest of their epoch."""
        return self.pending_gradients()

    def pending_gradients(self) -> dict[str, Tensor]:
        return self._by_weight(self._gradients.pending_state())

    def ownership(self) -> dict[str, Tensor]:
        """What tells whose the pending state is, where workers share it out."""
        return {}

    def _by_weight(self, parts: dict[str, list[Tensor]]) -> dict[str, Tensor]:
        names = [name for name, weight in self.model.named_parameters() if weight.requires_grad]
        return {
            f"{part}.{name}": one
            for part, all_ in parts.items()
            for name, one in zip(names, all_, strict=True)
        }

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        """Make ready for a pass, which trains unless its epoch is `EVALUATION_EPOCH`."""
        trains = epoch != EVALUATION_EPOCH
        if trains or self.model.training:  # `train` walks every module, which a short answer feels
            self.model.train(trains)
        self._carried.clear()
        self.plan_buffers.begin(replay)
        self._first_batch: int | None = 0
        idle = (
            {"backward", "sync", "step"}
            if not self.model.training
            else set()
            if self._config.distributed
            else {"sync"}
        )
        self.stages = self._strategy.in_chunks(self.chunks).lanes.keys() - idle

    def limit_to(self, steps: range, reads: range) -> None:  # noqa: B027 (only sharded memory needs to know)
        """In the pass just begun, `read` will run only for `reads`, and the rest only for `steps`."""

    def end(self, batches: int) -> None:
        if self.model.training:
            self._gradients.drain(batches)

    @abstractmethod
    def results(self) -> list[np.ndarray]:
        """Each batch's loss or, in evaluating links, its logits: [candidates, links]."""

    @abstractmethod
    def account(self, batches: slice = slice(None)) -> Account:
        """Only a model with state is asked about a part of its pass."""

    def plan(self, batches: range) -> None:
        self.plan_buffers.plan(batches)

    def read_disk(self) -> None:
        raise NotImplementedError

    def load(self, batches: range, keep_previous: bool) -> Hashable:
        self._first_batch = 0 if batches.start == 0 else None
        skips_a_step = self._strategy.late_gradients and batches.start == 0
        return (*self.plan_buffers.load(batches, keep_previous), self.model.training, skips_a_step)

    def run(self, stage: str, batch: int) -> None:
        name, chunk = parse_chunk(stage)
        try:
            self._run(name, batch, chunk)
        except Exception as error:
            name_stage(error, name)
            raise

    def _run(self, name: str, batch: int, chunk: int) -> None:
        if name == "backward":
            self._gradients.compute(self._carried.pop(), batch)
        elif name == "sync":
            self._gradients.all_reduce(batch)
        elif name == "step":
            self._gradients.step(batch, first=batch == self._first_batch)
        else:
            with torch.set_grad_enabled(self.model.training):
                getattr(self, f"_{name}")(self.plan_buffers[batch], batch, *[chunk] * (chunk >= 0))

    def _zeros(self, *shape: int) -> Tensor:
        if self._device.type == "cpu":
            require_free_memory(4 * math.prod(shape), "a batch's buffers")
        return torch.zeros(shape, device=self._device)
