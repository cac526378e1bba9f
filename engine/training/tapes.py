"""Two tapes, so that one is planned while the other is in use, and their way to the device."""

import numpy as np
import torch

from engine.plan.batch import Job
from engine.plan.planner import Planner, pad
from engine.plan.tape import ROWS, STAGED, Plan, TapeLayout, batch_on_tape


class Tapes:
    def __init__(self, layout: TapeLayout, planner: Planner, device: torch.device) -> None:
        self._layout, self._planner = layout, planner
        on_gpu = device.type == "cuda"
        self._host = [torch.zeros(layout.words, dtype=torch.int32, pin_memory=on_gpu) for _ in range(2)]
        self._arrays = [layout.view(buffer.numpy(), np.float32) for buffer in self._host]
        self._device = [buffer.to(device) for buffer in self._host]
        if on_gpu:  # a CUDA graph's addresses are fixed, so each tape is copied to a third to be replayed
            self._device.append(torch.zeros_like(self._device[0]))
        self._tensors = [layout.view(buffer, torch.float32) for buffer in self._device]
        self._plans: list[dict[int, Plan]] = [{} for _ in self._device]
        self._padded_shape = [(0, 0), (0, 0)]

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

    def cue(self, batches: range) -> tuple[int, int]:
        tape = self._tape_of(batches.start)
        self._device[-1].copy_(self._device[tape])
        self._plans[-1].clear()
        self._cued_shape = self._padded_shape[tape]
        return self._cued_shape

    def __getitem__(self, batch: int) -> Plan:
        tape = -1 if self._replay else self._tape_of(batch)
        plans = self._plans[tape]
        if batch not in plans:
            rows, staged = self._cued_shape if self._replay else self.counts[batch, [ROWS, STAGED]].tolist()
            plans[batch] = batch_on_tape(self._tensors[tape], batch % self._layout.batches, rows, staged)
        return plans[batch]

    def _tape_of(self, batch: int) -> int:
        return batch // self._layout.batches % 2
