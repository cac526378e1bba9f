"""Numbering keys and inverting indices, in compiled code that allocates nothing."""

import numpy as np

from engine.plan.buffer import NONE
from engine.plan.jit import inner


@inner()
def transpose(slot_row: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """A stable counting sort: order[offsets[r]:offsets[r + 1]] are the slots that hold row r."""
    offsets[:] = 0
    for row in slot_row:
        if row != NONE:
            offsets[np.uint32(row)] += 1
    for row in range(1, len(offsets)):
        offsets[row] += offsets[row - 1]
    for slot in range(len(slot_row) - 1, -1, -1):
        row = slot_row[np.uint64(slot)]
        if row != NONE:
            place = offsets[np.uint32(row)] - 1
            offsets[np.uint32(row)], order[np.uint32(place)] = place, slot


@inner()
def count_present(keys: np.ndarray) -> int:
    count = 0
    for key in keys:
        count += key != NONE
    return count


@inner()
def renumber(keys: np.ndarray, listed: np.ndarray, count: int, table: np.ndarray, dedup: bool) -> int:
    """Append the keys to listed[:count], and replace each by its position there. Returns the new count."""
    for i in range(len(keys)):
        key = keys[i]
        if key != NONE:
            keys[i] = number = number_of(table, key, count) if dedup else count
            if number == count:
                listed[np.uint32(number)], count = key, count + 1
    return count


@inner(inline="always")
def new_table(scratch: np.ndarray, keys: int) -> np.ndarray:
    """An open-addressing hash table. It is sized by the batch, so it stays in cache on any graph."""
    size = 2
    while size < keys + keys // 2:
        size *= 2
    scratch[:size] = NONE
    return scratch[:size]


@inner(forceinline=True)
def number_of(table: np.ndarray, key: int, fresh: int) -> int:
    """The number that `key` has in the table, which is `fresh` if it was not there."""
    bucket = ((key * 0x9E3779B1) & 0xFFFFFFFF) * len(table) >> 32
    while True:
        held = table[np.uint64(bucket)]
        if held >> 32 == key:
            return held & 0xFFFFFFFF
        if held == NONE:
            table[np.uint64(bucket)] = (np.int64(key) << 32) | fresh
            return fresh
        bucket = (bucket + 1) & (len(table) - 1)
