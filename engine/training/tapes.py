"""Two tapes, so that one is planned while the other is in use, and their way to the device."""

import numpy as np
import torch

from engine.plan.batch import Job
from engine.plan.planner import Planner, pad
from engine.plan.tape import ROWS, STAGED, Plan, TapeLayout, batch_on_tape

_CUED, _PREVIOUS = 2, 3


class Tapes:
    def __init__(self, layout: TapeLayout, planner: Planner, device: torch.device) -> None:
        self._layout, self._planner = layout, planner
        on_gpu = device.type == "cuda"
        self._host = [torch.zeros(layout.words, dtype=torch.int32, pin_memory=on_gpu) for _ in range(2)]
        self._arrays = [layout.view(buffer.numpy(), np.float32) for buffer in self._host]
        self._device = [buffer.to(device) for buffer in self._host]
        if on_gpu:  # a CUDA graph's addresses are fixed, so it reads copies: _CUED and _PREVIOUS
            self._device += [torch.zeros_like(buffer) for buffer in self._device]
        self._tensors = [layout.view(buffer, torch.float32) for buffer in self._device]
        self._plans: list[dict[int, Plan]] = [{} for _ in self._device]
        self._padded_shape = [(0, 0) for _ in self._device]

    def begin(self, job: Job, batches: int, replay: bool) -> None:
        self._job, self._replay = job, replay
        self.counts = np.zeros((batches, self._arrays[0].counts.shape[1]), np.int64)

    def plan(self, batches: range) -> None:
        tape = self._tape_of(batches.start)
        self._planner.fill(self._arrays[tape], self._job, batches)
        self.counts[batches.start : batches.stop] = self._arrays[tape].counts[: len(batches)]
        self._plans[tape].clear()
        if self._replay:
            self._padded_shape[tape] = pad(self._arrays[tape], len(batches))
        if self._device[tape].is_cuda:
            self._device[tape].copy_(self._host[tape])  # returns once the copy has landed

    def cue(self, batches: range, keep_previous: bool) -> list[tuple[int, int]]:
        """Copy a tape to where CUDA graphs read it, and give the padded shapes of what they will see."""
        copies = [(_CUED, _PREVIOUS)] * keep_previous + [(self._tape_of(batches.start), _CUED)]
        for source, target in copies:
            self._device[target].copy_(self._device[source])
            self._padded_shape[target] = self._padded_shape[source]
            self._plans[target].clear()
        return [self._padded_shape[target] for _, target in copies]

    def __getitem__(self, batch: int) -> Plan:
        tape = (_CUED if batch >= 0 else _PREVIOUS) if self._replay else self._tape_of(batch)
        plans = self._plans[tape]
        if batch not in plans:
            shape = self._padded_shape[tape] if self._replay else self.counts[batch, [ROWS, STAGED]].tolist()
            plans[batch] = batch_on_tape(self._tensors[tape], batch % self._layout.batches, *shape)
        return plans[batch]

    def _tape_of(self, batch: int) -> int:
        return batch // self._layout.batches % 2
