"""The scale on which a forecaster sees each node's signals. It keeps that, to forecast from later tables."""

import hashlib
from typing import NamedTuple, Self

import numpy as np

from engine.graphs.node_names import NodeNames, spell_ids
from engine.graphs.snapshots import SnapshotSequence


class SignalScales(NamedTuple):
    nodes: np.ndarray
    """A hash of each one's id, so that a saved model holds none."""
    mean: np.ndarray
    deviation: np.ndarray
    """Both [nodes, channels]."""
    period: np.ndarray
    """Its length, or nothing."""

    @classmethod
    def of(cls, sequence: SnapshotSequence, periods: int) -> Self:
        """Over the first so many. A constant signal is only centred, and an empty one takes the others'."""
        assert sequence.signals is not None
        signals = sequence.signals[:periods]
        known = np.ma.masked_invalid(signals) if np.isnan(signals).any() else signals
        mean, deviation = (
            np.ma.filled(np.ma.where(np.ma.getmaskarray(own), np.ma.filled(own.mean(axis=0), 0), own))
            for own in (known.mean(axis=0, dtype=np.float64), known.std(axis=0, dtype=np.float64))
        )
        period = np.array([] if sequence.period is None else [sequence.period], np.float64)
        return cls(
            hash_ids(sequence),
            mean.astype(np.float32),
            np.where(deviation > 0, deviation, 1).astype(np.float32),
            period,
        )

    def spreads(self) -> np.ndarray:
        """Each node's deviation, over the usual one of its channel."""
        return self.deviation / np.sqrt(np.mean(np.square(self.deviation, dtype=np.float64), axis=0)).astype(
            np.float32
        )

    def standardise(self, signals: np.ndarray) -> np.ndarray:
        """As [periods, nodes × channels], and contiguous, since kernels know no strides."""
        return np.ascontiguousarray((signals - self.mean) / self.deviation, np.float32).reshape(
            len(signals), -1
        )


def hash_ids(sequence: SnapshotSequence) -> np.ndarray:
    digests = (
        hashlib.blake2b(id_.encode(), digest_size=8).digest() for id_ in spell_ids(NodeNames.of(sequence).ids)
    )
    return np.frombuffer(bytearray(b"".join(digests)), "<i8")


def fill_gaps(standard: np.ndarray) -> np.ndarray:
    """A missing input is its signal's last value, or else the mean."""
    if not (is_gap := np.isnan(standard)).any():
        return standard
    last = np.maximum.accumulate(np.where(is_gap, 0, np.arange(len(standard), dtype=np.int32)[:, None]))
    return np.nan_to_num(np.take_along_axis(standard, last, axis=0))
