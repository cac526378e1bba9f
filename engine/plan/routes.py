"""Divides the rows that a worker's plan names into those that it holds and those that others do."""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.jit import entry


@entry()
def split_by_holder(
    keys: np.ndarray, holder: np.ndarray, local: np.ndarray, group: int, me: int, workers: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Key k is row local[k // group] × group + k % group of worker holder[k // group].

    This worker's keys become those rows, and the others NONE. For those others, in order of holder, it
    returns their rows and their positions in `keys`; and how many each worker holds.
    """
    counts = np.zeros(workers, np.int64)
    for key in keys:
        if key != NONE:
            counts[holder[key // group]] += 1
    counts[me] = 0
    cursor = np.cumsum(counts) - counts
    rows, positions = np.empty(counts.sum(), np.int32), np.empty(counts.sum(), np.int32)
    for position, key in enumerate(keys):
        if key == NONE:
            continue
        worker, row = holder[key // group], local[key // group] * group + key % group
        keys[position] = row if worker == me else NONE
        if worker != me:
            rows[cursor[worker]], positions[cursor[worker]] = row, position
            cursor[worker] += 1
    return rows, positions, counts
