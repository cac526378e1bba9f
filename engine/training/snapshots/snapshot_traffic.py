"""The snapshots, bytes and aggregations of a pass, counted from the plan."""

import numpy as np

from engine.plan.snapshots.step_planner import Sent, SnapshotPlanner
from engine.profile.run import SNAPSHOT_COLUMNS, Traffic, table
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.stages import Account

_WORD_BYTES = 4


def snapshot_account(
    dataset: SnapshotDataset,
    planner: SnapshotPlanner,
    steps: range,
    span: int,
    aggregates: bool,
    sees_own: bool,
) -> Account:
    builder, sent, rows = dataset.builder, planner.sent, planner.rows
    signal_words = builder.nodes * dataset.channels
    fetched = np.full(len(steps), signal_words * dataset.horizon)  # the signals to forecast
    for step, _, arrival, built in sent:
        fetched[step] += built.words + signal_words * (sees_own or not arrival.loads)

    def moved(stage: str, batches: range) -> tuple[int, int]:
        part = slice(batches.start, batches.stop)
        if stage == "fetch":
            return 0, _WORD_BYTES * int(fetched[part].sum())
        return int(rows[part].sum()) if stage == "update" else 0, 0

    def described(item: Sent) -> tuple[object, ...]:
        step, snapshot, arrival, built = item
        how = "difference" if built.is_difference else "whole" if arrival.edges else "nothing"
        sizes = (_WORD_BYTES * built.words, _WORD_BYTES * builder.whole_words(snapshot))
        kept = arrival.loads or arrival.stores
        return snapshot, steps[step], builder.edge_counts[snapshot], built.shared, how, *sizes, kept

    requested = [snapshot for last in steps for snapshot in range(last - span + 1, last + 1)]
    words = sum(map(builder.whole_words, requested)) + signal_words * (
        len(requested) + len(steps) * dataset.horizon
    )
    traffic = Traffic(
        bytes_moved=_WORD_BYTES * int(fetched.sum()),
        snapshots_requested=len(requested),
        bytes_requested=_WORD_BYTES * words,
        aggregations_requested=len(requested) * aggregates,
        aggregations=sum(not item.arrival.loads for item in sent) * aggregates,
    )
    return Account(traffic, moved, table(SNAPSHOT_COLUMNS, map(described, sent)))
