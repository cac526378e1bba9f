"""A graph without times, or a batch of small ones, as every static reader and generator yields it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.graphs.numbering import is_bipartite, number_nodes

MAX_NODES = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class StaticGraph:
    """Edges as their source lists them, between nodes numbered from 0. Some nodes may have none."""

    name: str
    src: NDArray[np.int32]
    dst: NDArray[np.int32]
    nodes: int
    node_features: NDArray[np.float32]
    """[nodes, width], contiguous. The width is 0 where the graph has none."""
    symmetric: bool = False
    """Whether each listed edge stands for both directions."""
    weights: NDArray[np.float32] | None = None
    """One for each listed edge, if `--columns` names a weight."""
    labels: NDArray[np.int64] | None = None
    """Each node's class."""
    graph_of_node: NDArray[np.int32] | None = None
    """In a batch of small graphs, the one that each node belongs to, from 0."""
    node_ids: np.ndarray | None = None
    """Each node's id in the user's file, where that is not its position."""
    notes: tuple[str, ...] = field(default=())
    """What the reader decided, such as which column is which."""
    warnings: tuple[str, ...] = field(default=())
    """What the reader changed or left out."""

    @property
    def edges(self) -> int:
        return len(self.src)

    @property
    def bipartite(self) -> bool:
        """Whether no node is both a source and a destination."""
        return self.edges > 0 and not self.symmetric and is_bipartite(self.src, self.dst, self.nodes)

    def edge_index(self, undirected: bool = False) -> NDArray[np.int64]:
        """[2, edges], with sources in row 0.

        With `undirected`, and always for a symmetric graph, each edge goes both ways, without duplicates.
        """
        listed = np.stack([self.src, self.dst], dtype=np.int64)
        if not (undirected or self.symmetric):
            return listed
        pairs = np.sort((listed * self.nodes + listed[::-1]).ravel())
        distinct = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique hashes, which is far slower here
        return np.stack(np.divmod(distinct, max(self.nodes, 1)))

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same edges in the same order, however a file spells the ids."""
        src, dst, _ = number_nodes(self.src, self.dst, self.nodes)
        digest = hashlib.sha256()
        for column in (src, dst, np.array([self.nodes, self.symmetric])):
            digest.update(column.astype("<i4").data)
        return digest.hexdigest()[:16]

    def __repr__(self) -> str:
        return f"StaticGraph({self.name!r}, nodes={self.nodes}, edges={self.edges})"


def no_features(nodes: int) -> NDArray[np.float32]:
    return np.zeros((nodes, 0), np.float32)


def check_node_count(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"It has {nodes:,} nodes, and a graph holds at most {MAX_NODES:,}.")
