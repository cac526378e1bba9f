"""Two tapes, so that one is planned while the other is in use, and their way to the device."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
import torch

from engine.plan.tape import Layout
from engine.util.resources import require_room

_CUED, _PREVIOUS = 2, 3


class TapePlanner(Protocol):
    def fill(self, tape: Any, batches: range, padded: bool) -> Sequence[Hashable]:
        """Plan some batches, and give each one's shape. Those of padded batches are few."""


class Tapes:
    def __init__(self, layout: Layout, planner: TapePlanner, device: torch.device) -> None:
        self._layout, self._planner = layout, planner
        self.batches = layout.batches
        on_gpu = device.type == "cuda"
        require_room(4 * layout.words * (2 if on_gpu else 4), "the plans")
        self._host = [torch.zeros(layout.words, dtype=torch.int32, pin_memory=on_gpu) for _ in range(2)]
        self._arrays = [layout.view(buffer.numpy(), np.float32) for buffer in self._host]
        self._device = [buffer.to(device) for buffer in self._host]
        # A CUDA graph's addresses are fixed, so it reads copies: _CUED and _PREVIOUS.
        self._device += [torch.empty_like(buffer) for buffer in self._device]
        self._tensors = [layout.view(buffer, torch.float32) for buffer in self._device]
        self._plans: list[dict[int, Any]] = [{} for _ in self._device]
        self._shapes: list[tuple[Any, ...]] = [() for _ in self._device]

    @property
    def bytes(self) -> int:
        """On the host and the device together. They depend on the batch, and not on the graph's size."""
        return sum({buffer.data_ptr(): buffer.nbytes for buffer in (*self._host, *self._device)}.values())

    def begin(self, replay: bool) -> None:
        self._replay = replay

    def plan(self, batches: range) -> None:
        tape = self._tape_of(batches.start)
        self._shapes[tape] = tuple(self._planner.fill(self._arrays[tape], batches, self._replay))
        self._plans[tape].clear()
        if self._device[tape].is_cuda:
            self._device[tape].copy_(self._host[tape])  # returns once the copy has landed

    def cue(self, batches: range, keep_previous: bool) -> list[Hashable]:
        """Copy a tape to where CUDA graphs read it, and give the shapes of what they will see."""
        copies = [(_CUED, _PREVIOUS)] * keep_previous + [(self._tape_of(batches.start), _CUED)]
        for source, target in copies:
            self._device[target].copy_(self._device[source])
            self._shapes[target] = self._shapes[source]
            self._plans[target].clear()
        return [self._shapes[target] for _, target in copies]

    def shape(self, batch: int) -> Any:
        return self._shapes[self._holding(batch)][batch % self.batches]

    def __getitem__(self, batch: int) -> Any:
        tape = self._holding(batch)
        plans = self._plans[tape]
        if batch not in plans:
            plans[batch] = self._layout.cut(self._tensors[tape], batch % self.batches, self.shape(batch))
        return plans[batch]

    def _holding(self, batch: int) -> int:
        return (_CUED if batch >= 0 else _PREVIOUS) if self._replay else self._tape_of(batch)

    def _tape_of(self, batch: int) -> int:
        return batch // self.batches % 2
