"""The rows and bytes that stages move, counted from the plan."""

from dataclasses import dataclass, replace

import numpy as np

from engine.plan.parts import (
    DISTINCT,
    FORWARDED,
    FROM_DISK,
    READ,
    REQUESTED,
    ROWS,
    ROWS_WITH_EVENT,
    STAGED,
    WRITTEN,
)
from engine.profile.run import Traffic
from engine.strategies.strategy import DISK

_FLOAT_BYTES = 4


@dataclass(frozen=True)
class TrafficCounter:
    counts: np.ndarray
    """`Plan.counts` of each batch of a pass."""
    row_width: int
    edge_features: int
    node_features: int
    gradient_bytes: int
    staged: bool

    def moved(self, stage: str, batches: range) -> tuple[int, int]:
        """The rows that a stage handles in some batches, and the bytes that it moves."""
        total = self._total(batches)
        if stage == "fetch":
            # Features that are on the device are copied only into the update's input.
            events = total[STAGED if self.staged else ROWS_WITH_EVENT] if self.edge_features else 0
            return events, _FLOAT_BYTES * (events * self.edge_features + total[ROWS] * self.node_features)
        if stage == DISK:
            return total[FROM_DISK], _FLOAT_BYTES * total[FROM_DISK] * self.edge_features
        moving = {"read": total[READ], "relay": total[FORWARDED], "write": total[WRITTEN]}
        if stage in moving:
            return moving[stage], _FLOAT_BYTES * moving[stage] * self.row_width
        return {"update": total[ROWS], "plan": total[REQUESTED]}.get(stage, 0), self.gradient_bytes * (
            stage in ("sync", "step")
        )

    def traffic(self, sent: Traffic, gradient_bytes: int) -> Traffic:
        """`sent` and those bytes crossed between workers."""
        whole = range(len(self.counts))
        fetch, read, write = (self.moved(stage, whole) for stage in ("fetch", "read", "write"))
        total = self._total(whole)
        return replace(
            sent,
            gradient_bytes=gradient_bytes,
            rows_requested=total[REQUESTED],
            rows_distinct=total[DISTINCT],
            rows_updated=total[ROWS],
            rows_read=read[0],
            rows_forwarded=total[FORWARDED],
            rows_written=write[0],
            features_fetched=fetch[0],
            features_from_disk=total[FROM_DISK],
            bytes_moved=fetch[1] + read[1] + write[1],
        )

    def _total(self, batches: range) -> list[int]:
        return self.counts[batches.start : batches.stop].sum(axis=0).tolist()
