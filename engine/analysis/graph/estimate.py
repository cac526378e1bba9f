"""The redundancy that training would find, counted by the planner on an even sample. It needs no torch."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.split import split_points
from engine.plan.candidates import RandomNegatives
from engine.plan.history import History, build_history
from engine.plan.parts import REQUESTED, ROWS
from engine.plan.planner import Needs, Planner
from engine.plan.snapshots.builder import SnapshotBuilder
from engine.strategies.named import LOOKAHEAD

BATCH_SIZES = (100, 200, 600, 2000, 6000, 20_000)
DEPTHS = (1, 2, 4)
SAMPLED_EVENTS = 120_000
"""About the most that are planned for each batch size."""
_SAMPLED_PAIRS, _SAMPLED_EDGES = 256, 20_000_000


class BatchRedundancy(NamedTuple):
    """Totals over the sampled batches of TGN's first epoch, with the default options."""

    batch_size: int
    batches: int
    sampled: int
    requested: int
    unique: int
    forwarded: dict[int, int]
    """By the depth of `lookahead`."""

    @property
    def requests_a_row(self) -> float:
        return self.requested / self.unique

    def forwarded_share(self, depth: int) -> float:
        return self.forwarded[depth] / self.unique


def batch_redundancies(graph: EventGraph, batch_sizes: Sequence[int] = BATCH_SIZES) -> list[BatchRedundancy]:
    """Sizes that exceed the training events are left out. If all do, those events are one batch."""
    history, training = build_history(graph), range(split_points(graph.times)[0])
    fitting = [size for size in batch_sizes if size <= len(training)] or [len(training)]
    needs = Needs(RandomNegatives(graph.dst, training.stop), RunConfig().fan_outs)
    return [_count(history, training, needs, size) for size in fitting]


def snapshot_overlaps(sequence: SnapshotSequence) -> dict[int, float]:
    """Sampled snapshots → the share of their edges that the one before has too; NaN for an empty one."""
    builder = SnapshotBuilder(sequence)
    record = np.empty(builder.max_words, np.int32)
    most = min(_SAMPLED_PAIRS, max(2, _SAMPLED_EDGES // builder.max_entries))
    sampled = [1 + at for at in even_sample(sequence.snapshots - 1, most)]
    return {snapshot: builder.smaller(snapshot, record).shared for snapshot in sampled}


def even_sample(count: int, most: int) -> list[int]:
    """The middle of each of `most` equal parts, or all where there are no more."""
    parts = min(count, most)
    return [(2 * part + 1) * count // (2 * parts) for part in range(parts)]


def _count(history: History, training: range, needs: Needs, batch_size: int) -> BatchRedundancy:
    config = RunConfig(batch_size=batch_size, device="cpu")
    batches = -(-len(training) // batch_size)
    sampled = even_sample(batches, max(1, SAMPLED_EVENTS // batch_size))
    planner = Planner(history, config, LOOKAHEAD, needs, threads=1)
    planner.begin(training, epoch=0)
    layout = dataclasses.replace(planner.layout, batches=1)  # so that any batch can start a plan buffer
    buffer = layout.view(np.zeros(layout.words, np.int32), np.float32)
    forwarded = dict.fromkeys(DEPTHS, 0)
    for batch in sampled:
        ((rows, _),) = planner.fill(buffer, range(batch, batch + 1), padded=False)
        # A row is forwarded if its last event is in a batch in flight, so one plan serves every depth.
        last_events = buffer.memory.feature[0, :rows]
        for depth in DEPTHS:
            forwarded[depth] += int(np.count_nonzero(last_events >= max(0, batch - depth) * batch_size))
    requested, unique = planner.counts[sampled][:, [REQUESTED, ROWS]].sum(axis=0).tolist()
    return BatchRedundancy(batch_size, batches, len(sampled), requested, unique, forwarded)
