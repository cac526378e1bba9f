"""Dropout that depends on the seed, the epoch and the event alone, so that no strategy changes it."""

import math

import numpy as np
import torch
from torch import Tensor

from engine.errors import InputError
from engine.plan.random import draw_kept

_PERIOD = 2**20
_STRIDE = 648_055  # the golden section of the period, so that no two calls' windows meet for long


def draw_masks(rate: float, device: torch.device) -> Tensor:
    """One long row of factors, of which each root gets a window."""
    kept = np.empty(2 * _PERIOD, np.float32)
    draw_kept(kept, rate)
    return torch.from_numpy(kept / np.float32(1 - rate)).to(device)


class Dropout:
    """One batch's. A window starts where a root's planned key says, so a mask costs a copy and no draws."""

    def __init__(self, masks: Tensor | None, keys: Tensor) -> None:
        self._masks, self._keys, self._calls = masks, keys, 0

    def __call__(self, values: Tensor) -> Tensor:
        """Their first axis is of roots, or of pairs."""
        if self._masks is None:
            return values
        if (width := math.prod(values.shape[1:])) > _PERIOD or len(values) > len(self._keys):
            raise InputError(
                f"Dropout takes at most {_PERIOD:,} numbers for each of {len(self._keys):,} roots, not "
                f"{list(values.shape)}."
            )
        self._calls += 1
        starts = (self._keys[: len(values)] + self._calls * _STRIDE % _PERIOD) % _PERIOD
        return values * self._masks.unfold(0, width, 1)[starts].view(values.shape)
