"""Spares sorting the same `edge_index` again, and makes sure that it still holds the same edges.

torch's version counter misses writes through NumPy, `.data` and other libraries, so each call compares.
"""

import threading
import warnings
import weakref
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from engine.kernels.graph_attention.prepared import PreparedGraph
from engine.kernels.graph_attention.watch import CAUSE, Watch


class _Entry:
    """A prepared graph, and what tells whether it is still that of `edge_index`."""

    def __init__(self, edge_index: Tensor, graph: PreparedGraph, trusted: bool) -> None:
        self.graph, self.version = graph, _version(edge_index)
        self.copy = None
        if not trusted:
            self.copy = edge_index.to(torch.int32, copy=True, memory_format=torch.contiguous_format)
            graph.watch = Watch(edge_index, self.copy) if edge_index.is_cuda else None

    def is_outdated(self, edge_index: Tensor, may_wait: bool) -> bool:
        if self.copy is None:
            return False
        if self.version != _version(edge_index):
            return True
        if not edge_index.is_cuda:
            return not np.array_equal(edge_index.numpy(), self.copy.numpy())  # torch's is not vectorised
        return may_wait and bool((edge_index != self.copy).any())


@dataclass
class _Record:
    """What is known of one storage."""

    trusted: bool = False
    refilled_unseen: bool = False
    entries: dict[Hashable, _Entry] = field(default_factory=dict)
    captured: set[_Entry] = field(default_factory=set)
    """A CUDA graph goes on reading these after they have been replaced."""


# Keyed by storage, since autograd and torch.compile hand back other tensor objects for the same edges.
_records: weakref.WeakKeyDictionary[torch.UntypedStorage, _Record] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def trust(edge_index: Tensor) -> None:
    """Never compare it, since nobody else holds it."""
    with _lock:
        _records[edge_index.untyped_storage()] = _Record(trusted=True)


def prepare(
    edge_index: Tensor, sources: int, targets: int, self_loops: bool, training: bool
) -> PreparedGraph:
    """The graph that `edge_index` now holds, or on a GPU one whose watch finds out that it does not."""
    view = (edge_index.storage_offset(), edge_index.shape, edge_index.stride(), edge_index.dtype)
    key, storage = (*view, sources, targets, self_loops), edge_index.untyped_storage()
    capturing = edge_index.is_cuda and torch.cuda.is_current_stream_capturing()
    with _lock:
        record = _records.get(storage) or _records.setdefault(storage, _Record())
        entry = record.entries.get(key)
        gave_nan = entry is not None and entry.graph.gave_nan()
        if entry is not None and gave_nan and entry.version == _version(edge_index):
            record.refilled_unseen = True
        # Sorting waits for the GPU anyway, so edges that are known to change unseen are worth a wait.
        may_wait = (record.refilled_unseen or edge_index.is_inference()) and not capturing
        if entry is None or gave_nan or entry.is_outdated(edge_index, may_wait):
            graph = PreparedGraph(edge_index, sources, targets, self_loops, training)
            entry = record.entries[key] = _Entry(edge_index, graph, record.trusted)
        elif entry.graph.watch is not None:
            entry.graph.watch.compare(edge_index)
        if capturing:
            record.captured.add(entry)
    if gave_nan:
        warnings.warn(
            f"{CAUSE} Calls from now on are right, but a CUDA graph must be captured again.", stacklevel=2
        )
    return entry.graph


def _version(edge_index: Tensor) -> int | None:
    return None if edge_index.is_inference() else edge_index._version
