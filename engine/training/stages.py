"""What the stages of every model have in common: the way to each one's method, `backward` and `step`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from engine.config import RunConfig
from engine.plan.random import EVALUATION_EPOCH
from engine.strategies.strategy import Strategy
from engine.trace.run import Traffic
from engine.training.adam import Adam
from engine.training.tapes import Tapes


class Account(NamedTuple):
    """What a pass moved, counted from its plan."""

    traffic: Traffic
    moved: Callable[[str, range], tuple[int, int]]
    """The rows that a stage handled in some batches, and the bytes that it moved."""
    snapshots: pd.DataFrame | None = None


class Stages(ABC):
    """The executor's `Work`. Stage s is the method `_s`, which takes the batch's plan and number."""

    batch_size: int
    """How many of the dataset's items, events or steps, make a batch."""
    tapes: Tapes

    def __init__(self, build: Callable[[], nn.Module], config: RunConfig, strategy: Strategy) -> None:
        self._config, self._strategy = config, strategy
        self._device, self._fused = torch.device(config.device), config.kernels == "fused"
        # Drawn on the CPU, so that every device starts alike, and without moving the user's generator.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self.model: Any = build()
        self.model.to(self._device)
        self._weights = list(self.model.parameters())
        self._optimiser = Adam(self._weights, config.learning_rate)
        self._first_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        # What one compute stage hands to the next: embeddings, then the loss, then the gradients.
        self._carried: list[Tensor] = []
        self.stages: Collection[str] = ()

    def restart(self) -> None:
        """Forget all that training has changed: in place, since CUDA graphs hold the addresses."""
        self.model.load_state_dict(self._first_weights)
        self._optimiser.reset()
        self.new_epoch()

    def new_epoch(self) -> None:  # noqa: B027 (only some models carry state from batch to batch)
        """Forget what earlier batches left for later ones."""

    def begin(self, items: range, epoch: int, replay: bool) -> None:
        """Make ready for a pass, which trains unless its epoch is `EVALUATION_EPOCH`."""
        self.model.train(epoch != EVALUATION_EPOCH)
        self._carried.clear()
        self.tapes.begin(replay)
        self.stages = self._strategy.lanes.keys() - (set() if self.model.training else {"backward", "step"})

    @abstractmethod
    def results(self) -> list[np.ndarray]:
        """Each batch's loss or, in evaluating links, its logits: [true and negative, links]."""

    @abstractmethod
    def account(self) -> Account: ...

    def plan(self, batches: range) -> None:
        self.tapes.plan(batches)

    def cue(self, batches: range, keep_previous: bool) -> Hashable:
        return (*self.tapes.cue(batches, keep_previous), self.model.training)

    def run(self, stage: str, batch: int) -> None:
        with torch.set_grad_enabled(self.model.training):
            getattr(self, f"_{stage}")(self.tapes[batch], batch)

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self._device)

    def _backward(self, _plan: object, _batch: int) -> None:
        self._carried.extend(torch.autograd.grad(self._carried.pop(), self._weights, materialize_grads=True))

    def _step(self, _plan: object, _batch: int) -> None:
        self._optimiser.step(self._carried)
        self._carried.clear()
