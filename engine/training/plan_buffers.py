"""Two plan buffers, so that one is planned while the other is in use, and their way to the device."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from engine.plan.buffer import Layout, unchanged
from engine.util.resources import require_free_memory

_LOADED, _PREVIOUS = 2, 3


class BufferPlanner(Protocol):
    def fill(self, which: Any, batches: range, padded: bool) -> Sequence[Hashable]:
        """Plan some batches, and give each one's shape. Those of padded batches are few."""


class PlanBuffers:
    def __init__(self, layout: Layout, planner: BufferPlanner, device: torch.device) -> None:
        self._layout, self._planner = layout, planner
        self.batches = layout.batches
        on_gpu = device.type == "cuda"
        require_free_memory(4 * layout.words * (2 if on_gpu else 4), "the plans")
        self._host = [torch.zeros(layout.words, dtype=torch.int32, pin_memory=on_gpu) for _ in range(2)]
        self._device = [words.to(device) for words in self._host]
        # A CUDA graph's addresses are fixed, so it reads copies: _LOADED and _PREVIOUS.
        self._device += [torch.empty_like(words) for words in self._device]
        # Views are made on first use, since a trained model's short answer needs only one of each.
        arrays, copies = [words.numpy() for words in (self._host if on_gpu else self._device)], self._device
        self._arrays = functools.cache(lambda which: layout.view(arrays[which], np.float32))
        self._tensors = functools.cache(lambda which: layout.view(copies[which], torch.float32))
        self._plans: list[dict[int, Any]] = [{} for _ in self._device]
        self._shapes: list[tuple[Any, ...]] = [() for _ in self._device]

    @property
    def bytes(self) -> int:
        """On the host and the device together. They depend on the batch, and not on the graph's size."""
        return sum({words.data_ptr(): words.nbytes for words in (*self._host, *self._device)}.values())

    def begin(self, replay: bool) -> None:
        self._replay = replay

    def plan(self, batches: range) -> None:
        which = self._buffer_of(batches.start)
        self._shapes[which] = tuple(self._planner.fill(self._arrays(which), batches, self._replay))
        self._plans[which].clear()
        if self._device[which].is_cuda:
            self._copy(self._device[which], self._host[which], which)  # lanes wait for it on the device

    def load(self, batches: range, keep_previous: bool) -> list[Hashable]:
        """Copy a plan buffer to where CUDA graphs read it, and give the shapes of what they will see."""
        copies = [(_LOADED, _PREVIOUS)] * keep_previous + [(self._buffer_of(batches.start), _LOADED)]
        for source, target in copies:
            self._copy(self._device[target], self._device[source], source)
            self._shapes[target] = self._shapes[source]
            self._plans[target].clear()
        return [self._shapes[target] for _, target in copies]

    def shape(self, batch: int) -> Any:
        return self._shapes[self._holding(batch)][batch % self.batches]

    def __getitem__(self, batch: int) -> Any:
        which = self._holding(batch)
        plans = self._plans[which]
        if batch not in plans:
            # NumPy slices several times as fast as torch.
            on_gpu = self._device[which].is_cuda
            views, convert = (self._tensors, unchanged) if on_gpu else (self._arrays, torch.from_numpy)
            plans[batch] = self._layout.cut(views(which), batch % self.batches, self.shape(batch), convert)
        return plans[batch]

    def _copy(self, target: Tensor, source: Tensor, which: int) -> None:
        for part in self._layout.used_words(self._shapes[which]):
            target[part].copy_(source[part], non_blocking=True)

    def _holding(self, batch: int) -> int:
        return (_LOADED if batch >= 0 else _PREVIOUS) if self._replay else self._buffer_of(batch)

    def _buffer_of(self, batch: int) -> int:
        return batch // self.batches % 2
