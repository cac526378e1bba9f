"""A sequence of snapshots, whether cut from events or read from a file."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_SNAPSHOTS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SnapshotSequence:
    """Each snapshot is a range of one list of edges, so that what several share is stored once.

    Every snapshot has all the nodes, and may have no edges. An edge that is repeated counts each time.
    """

    name: str
    src: NDArray[np.int32]
    dst: NDArray[np.int32]
    weights: NDArray[np.float32] | None = None
    """Finite, and not negative. With none, each is 1."""
    bounds: NDArray[np.int64]
    """[snapshots, 2]: each one's first edge and its end. Neither column ever falls."""
    cuts: NDArray[np.int64] | None = None
    """Where counts cut events. `bounds` lie earlier where a snapshot would hold the time that it predicts."""
    nodes: int
    symmetric: bool
    """Whether each listed edge stands for both directions."""
    signals: NDArray[np.float32] | None = None
    """[snapshots, nodes, channels], NaN where missing. They are forecast; without them, links are."""
    channel_names: tuple[str, ...] = ()
    period: float | None = None
    """The time from one snapshot to the next, if the signals' table tells it."""
    by_position: bool = False
    """Whether signals were matched to the graph's nodes by their order, and not by id."""
    node_features: NDArray[np.float32]
    """[nodes, width], contiguous. The width is 0 where the graph has none."""
    window: str | None = None
    stride: str | None = None
    """How it was cut from events, as `--window` and `--stride` would be given."""
    bipartite: bool = False
    node_ids: np.ndarray | None = None
    """Each node's id in the user's file."""
    notes: tuple[str, ...] = field(default=())
    """What the reader decided, such as which column is which."""
    warnings: tuple[str, ...] = field(default=())
    """What the reader changed or left out."""

    @property
    def snapshots(self) -> int:
        return len(self.bounds)

    @property
    def edges(self) -> int:
        """As the source lists them."""
        return len(self.src)

    def edges_of(self, snapshot: int) -> slice:
        return slice(*self.bounds[snapshot].tolist())

    def link_bounds(self) -> NDArray[np.int64]:
        """[snapshots − 1, 2]: the links to predict from each, which are the next one's less its own."""
        cuts = self._as_cut
        return np.stack([np.maximum(cuts[1:, 0], cuts[:-1, 1]), cuts[1:, 1]], axis=1)

    @property
    def _as_cut(self) -> NDArray[np.int64]:
        return self.bounds if self.cuts is None else self.cuts

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same snapshots, however a file spells them."""
        digest = hashlib.sha256()
        for column in (self.src, self.dst, self._as_cut, self.weights, self.signals):
            if column is not None:
                digest.update(np.ascontiguousarray(column, column.dtype.newbyteorder("<")).ravel().data)
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return (
            f"SnapshotSequence({self.name!r}, nodes={self.nodes}, snapshots={self.snapshots}, "
            f"edges={self.edges})"
        )


def consecutive_bounds(sizes: np.ndarray) -> NDArray[np.int64]:
    """For snapshots of these sizes that are listed one after another."""
    ends = np.cumsum(sizes, dtype=np.int64)
    return np.stack([ends - sizes, ends], axis=1)


def fixed_bounds(edges: int, snapshots: int) -> NDArray[np.int64]:
    """For snapshots that all have the same edges."""
    return np.tile(np.array([0, edges], np.int64), (snapshots, 1))


def missing_warnings(signals: np.ndarray | None) -> list[str]:
    if signals is None or not (count := np.count_nonzero(np.isnan(signals))):
        return []
    return [
        f"{count:,} of the signals' {signals.size:,} values are missing, and are left out of losses and "
        "scores."
    ]


def empty_warnings(bounds: NDArray[np.int64]) -> list[str]:
    empty = np.count_nonzero(bounds[:, 0] == bounds[:, 1])
    return [f"{empty:,} of the {len(bounds):,} snapshots have no edges, and are kept."] if empty else []
