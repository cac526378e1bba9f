"""Builds any snapshot of a sequence, and chooses by size between sending it whole and as a difference."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.errors import InputError
from engine.graphs.snapshots import SnapshotSequence
from engine.plan.snapshots import records
from engine.plan.snapshots.records import HEAD, Edges

_MAX_WORDS = 2**31 - 2**20  # places are 32-bit, and kernels count a little past the end


class Built(NamedTuple):
    words: int
    is_difference: bool = False
    shared: float = math.nan
    """The share of its edges that the snapshot before has too, where the two were compared."""


class SnapshotBuilder:
    """Each record is a pure function of the sequence, so any thread can build any of them."""

    def __init__(self, sequence: SnapshotSequence) -> None:
        self.bounds = np.require(sequence.bounds, np.int64, ["C", "W"])
        self.nodes, self.weighted = sequence.nodes, sequence.weights is not None and sequence.edges > 0
        self._edges = _comparable_edges(sequence)
        before = np.concatenate([[0], np.cumsum(sequence.src != sequence.dst)])
        self.edge_counts = np.diff(before[self.bounds]).ravel() * (1 + sequence.symmetric)
        """Without self-loops, and with a symmetric edge counted twice."""
        self._entries_before = before * (1 + sequence.symmetric)
        self.max_entries = self.nodes + int(self.edge_counts.max())
        self.max_words = records.whole_words(self._edges, self.max_entries)
        if self.max_words > _MAX_WORDS:
            raise InputError(
                f"A snapshot of {self.max_entries:,} edges is too large. Use a shorter --window."
            )

    @cached_property
    def largest_row(self) -> int:
        """By target or by source."""
        reverse = self._edges._replace(src=self._edges.dst, dst=self._edges.src)
        return max(records.largest_row(edges, self.bounds) for edges in (self._edges, reverse))

    def whole_words(self, snapshot: int) -> int:
        return records.whole_words(self._edges, self.nodes + int(self.edge_counts[snapshot]))

    def whole(self, snapshot: int, record: np.ndarray) -> Built:
        records.write_whole(self._edges, *self.bounds[snapshot], record)
        return Built(self.whole_words(snapshot))

    def smaller(self, snapshot: int, record: np.ndarray) -> Built:
        """Whole, or as its difference from the snapshot before."""
        old, new = self.bounds[snapshot - 1], self.bounds[snapshot]
        edges = int(self.edge_counts[snapshot])
        if (old == new).all():
            record[:HEAD] = 1, self.nodes + edges, 0, 0
            return Built(HEAD, True, 1.0)
        slides = new[0] < old[1] and not self.weighted
        if slides:
            removed, added = (self._entries_before[new] - self._entries_before[old]).tolist()
            loops = 0
        else:
            previous = np.empty(self.whole_words(snapshot - 1), np.int32)
            self.whole(snapshot - 1, previous)
            self.whole(snapshot, record)
            gone, come, loops = records.match_rows(self._edges, previous, record)
            removed, added = len(gone), come.shape[1]

        words = records.difference_words(self._edges, removed, added)
        shared = 1 - (added - loops) / edges if edges else math.nan
        if words >= self.whole_words(snapshot):
            if slides:
                self.whole(snapshot, record)
            return Built(self.whole_words(snapshot), False, shared)
        if slides:
            records.write_slide(self._edges, old, new, record)
        else:
            record[:HEAD] = 1, self.nodes + edges, removed, added
            np.concatenate([gone, *come], out=record[HEAD:words])
        return Built(words, True, shared)


def _comparable_edges(sequence: SnapshotSequence) -> Edges:
    """Windows that slide stay in time order. Others are sorted, so that their rows can be matched."""
    src, dst = (np.require(ends, np.int32, ["C", "W"]) for ends in (sequence.src, sequence.dst))
    weights = np.empty(0, np.float32) if sequence.weights is None else sequence.weights
    weights = np.array(weights, np.float32).view(np.int32)
    ranges = np.unique(sequence.bounds, axis=0)
    if not (ranges[1:, 0] < ranges[:-1, 1]).any():
        src, dst = (np.minimum(src, dst), np.maximum(src, dst)) if sequence.symmetric else (src, dst)
        keys = src.astype(np.int64) << 32 | dst
        for start, stop in ranges.tolist():
            part = slice(start, stop)
            if len(weights):  # self-loops keep their order, since the last one counts
                order = np.lexsort((weights[part] * (src[part] != dst[part]), keys[part]))
                keys[part], weights[part] = keys[part][order], weights[part][order]
            else:
                keys[part].sort()
        src, dst = (keys >> 32).astype(np.int32), keys.astype(np.int32)
    return Edges(src, dst, weights, bool(sequence.symmetric), sequence.nodes)
