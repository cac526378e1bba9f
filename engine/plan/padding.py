"""Pads a plan buffer's batches to one of the few shapes that replay captures."""

import math

import numpy as np

from engine.plan.buffer import NONE, list_fields
from engine.plan.jit import entry
from engine.plan.parts import Plan, PlanLayout


def capacity(count: int, limit: int, steps_an_octave: int) -> int:
    """Round up to one of a few sizes, each of which costs a captured graph."""
    step = max(128, (1 << count.bit_length() >> 1) // steps_an_octave)
    return min(limit, max(1, -(-count // step)) * step)


def pad(layout: PlanLayout, buffer: Plan, shapes: np.ndarray, largest: np.ndarray) -> tuple[int, ...]:
    """Give the buffer's batches one shape, and return it."""
    limits = (layout.max_rows, layout.max_staged, *layout.max_targets[1:])
    # A padded row or target costs arithmetic, and a padded event only a skipped copy.
    shape = tuple(map(capacity, largest.tolist(), limits, (4, 1, 4, 4)))
    padded, used = layout.lengths(shape), layout.lengths(tuple(shapes.T))
    for field, array in zip(list_fields(layout.fields), list_fields(buffer), strict=True):
        if field.length in padded:
            words, row = array.view(np.int32).reshape(layout.batches, -1), math.prod(field.shape[1:])
            filler = 0 if field.floats else NONE
            _extend(
                words, used[field.length] * row, padded[field.length] * row, filler, "offsets" in field.length
            )
    # Every target must have a row, and be in its list. The last row's list is the one that can grow.
    seeds, (rows, *_, targets) = buffer.seeds, shape
    for at, count in enumerate(shapes[:, -1].tolist() if len(buffer.hops) > 1 else ()):
        seeds.row[at, count:targets], seeds.order[at, count:targets] = rows - 1, range(count, targets)
        seeds.offsets[at, rows] = targets
    return shape


@entry(_nrt=False)
def _extend(words: np.ndarray, starts: np.ndarray, stop: int, filler: int, repeats_last: bool) -> None:
    for at in range(len(starts)):
        value = words[at, starts[at] - 1] if repeats_last else filler
        for word in range(starts[at], stop):
            words[at, word] = value
