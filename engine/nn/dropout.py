"""Dropout that depends on the seed, the epoch and the event alone, so that no strategy changes it."""

import math

import numpy as np
import torch
from torch import Tensor

from engine.errors import InputError
from engine.kernels.dropout import PERIOD, Window
from engine.plan.random import draw_kept

_STRIDE = 648_055  # the golden section of the period, so that no two calls' windows meet for long


def draw_masks(rate: float, device: torch.device) -> Tensor:
    """One long row of factors, of which each root gets a window."""
    kept = np.empty(2 * PERIOD, np.float32)
    draw_kept(kept, rate)
    return torch.from_numpy(kept / np.float32(1 - rate)).to(device)


class Dropout:
    """One batch's. A window starts where a root's planned key says, so a mask costs a copy and no draws."""

    def __init__(self, masks: Tensor | None, keys: Tensor) -> None:
        self._masks, self._keys, self._calls = masks, keys, 0

    def __call__(self, values: Tensor) -> Tensor:
        """Their first axis is of roots, or of pairs."""
        return self.next_window(*values.shape).drop(values)

    def next_window(self, *shape: int) -> Window:
        if self._masks is not None and (math.prod(shape[1:]) > PERIOD or shape[0] > len(self._keys)):
            raise InputError(
                f"Dropout takes at most {PERIOD:,} numbers for each of {len(self._keys):,} roots, not "
                f"{list(shape)}."
            )
        self._calls += 1
        return Window(self._masks, self._keys, self._calls * _STRIDE % PERIOD)
