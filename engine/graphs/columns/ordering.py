"""Puts events in time order."""

import numpy as np

from engine.graphs.columns.values import release_memory
from engine.graphs.table import Remarks


def time_order(times: np.ndarray, remarks: Remarks) -> np.ndarray | None:
    """The rows by time, with ties in their own order. None if that is how they stand."""
    if len(times) > 1 and times.min() == times.max():
        remarks.warnings.append("All events have the same time, so none has an earlier one to learn from.")
    backwards = np.count_nonzero(times[1:] < times[:-1])
    if not backwards:
        remarks.notes.append("The rows are in time order already.")
        return None
    remarks.warnings.append(
        f"The rows are sorted by time, because {backwards:,} of them came before an earlier one. "
        "Rows with equal times keep their order."
    )
    return stable_order(times)


def in_order(values: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    if order is None:
        return values
    release_memory()  # this copy sets the peak
    return values[order]


def stable_order(times: np.ndarray) -> np.ndarray:
    """As a stable argsort. Sorting keys that end in the row's number is several times quicker."""
    bits = len(times).bit_length()
    if times.dtype == np.int64 and times.max().item() - times.min().item() < 1 << (63 - bits):
        keys, rows = times - times.min(), np.arange(len(times), dtype=np.int32)
    else:
        rows = np.argsort(times).astype(np.int32)
        ordered = in_order(times, rows)
        rises = np.concatenate([[False], ordered[1:] != ordered[:-1]])
        del ordered
        keys = rises.astype(np.int64)
        np.cumsum(keys, out=keys)
    keys <<= bits
    keys |= rows
    keys.sort()
    return np.bitwise_and(keys, (1 << bits) - 1, out=rows, casting="unsafe")
