"""A stream of timed events between nodes, as every reader and generator yields it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.graphs.file_features import FileFeatures

UNLABELLED = -1
_HASHED_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class EventGraph:
    """Events in time order, between nodes numbered from 0 by first appearance."""

    name: str
    src: NDArray[np.int32]
    dst: NDArray[np.int32]
    times: NDArray[np.int64] | NDArray[np.float64]
    nodes: int
    edge_features: NDArray[np.float32] | FileFeatures
    """[events, width], contiguous, or still in their file. The width is 0 where the graph has none."""
    node_features: NDArray[np.float32]
    """[nodes, width], likewise."""
    bipartite: bool = False
    node_ids: np.ndarray | None = None
    """Each node's id in the user's file."""
    notes: tuple[str, ...] = field(default=())
    """What the reader decided, such as which column is which."""
    warnings: tuple[str, ...] = field(default=())
    """What the reader changed or left out."""
    in_seconds: bool = False
    """Whether the times are known to be seconds, because they came as dates or durations."""
    feature_scales: tuple[tuple[str, float, float], ...] = ()
    """The name, mean and divisor of each `--features` column. Those lead `edge_features`."""
    edge_feature_names: tuple[str, ...] = ()
    """One for each column of `edge_features`, or none unless the source gives each a name of its own."""
    node_feature_names: tuple[str, ...] = ()
    """Likewise, of `node_features`."""
    filled: NDArray[np.bool_] | None = None
    """[events, leading columns of `edge_features`]: the values that `--missing fill` made up, if any."""
    node_feature_scales: tuple[tuple[str, float, float], ...] = ()
    """As `feature_scales`, where the node features came as a table with ids."""
    rows: np.ndarray | None = None
    """Each event's row in its table, from 0, unless that is the event's own number."""
    two_id_spaces: bool | None = False
    """Whether a source and a destination with one id would be two nodes. None if nothing said."""
    labels: NDArray[np.int8] | None = None
    """1, 0 or `UNLABELLED`. With labels the task is to classify events; without, to predict links."""
    positive: str | None = None
    """The name of the class whose label is 1."""

    @property
    def events(self) -> int:
        return len(self.src)

    def source_rows(self) -> np.ndarray:
        return np.arange(self.events) if self.rows is None else self.rows.astype(np.int64)

    def elapsed(self) -> NDArray[np.float64]:
        """Times since the first event, subtracted before any rounding."""
        return np.subtract(self.times, self.times[0], out=np.empty(self.events), dtype=self.times.dtype)

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same events, however a file spells them."""
        digest = hashlib.sha256()
        for ends in (self.src, self.dst):
            digest.update(np.ascontiguousarray(ends, "<i4").data)
        for start in range(0, self.events, _HASHED_AT_ONCE):
            digest.update((self.times[start : start + _HASHED_AT_ONCE] - self.times[0]).astype("<f8").data)
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return (
            f"EventGraph({self.name!r}, nodes={self.nodes}, events={self.events}, "
            f"edge_features={self.edge_features.shape[1]})"
        )
