"""Between a graph's node numbers and the ids in the user's file."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence

_SIDES = ("source", "destination")


class NodeNames:
    """In a bipartite graph, user 7 and item 7 may be two nodes, so an id goes with its side."""

    def __init__(self, graph: EventGraph | SnapshotSequence) -> None:
        self._graph = graph
        self.ids = np.arange(graph.nodes) if graph.node_ids is None else graph.node_ids
        self._sides = np.zeros(graph.nodes, np.int8)
        if graph.bipartite:
            self._sides[graph.dst] = 1

    def index(self) -> pd.Index:
        if not self._graph.bipartite:
            return pd.Index(self.ids, name="node")
        return pd.MultiIndex.from_arrays([np.array(_SIDES)[self._sides], self.ids], names=["side", "node"])

    def pairs(self, sources: Iterable[Any], destinations: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each pair's ends. A single id goes with each of the other side's."""
        src, dst = self._numbers(sources, 0), self._numbers(destinations, 1)
        if len(src) != len(dst) and 1 not in (len(src), len(dst)):
            raise InputError(
                f"There are {len(src):,} sources and {len(dst):,} destinations. Give as many of each."
            )
        src, dst = np.broadcast_arrays(src, dst)
        return src, dst

    def _numbers(self, ids: Any, side: int) -> np.ndarray:
        given = ids.tolist() if hasattr(ids, "tolist") else ids
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        asked = list(map(_spell, listed))
        nodes = np.flatnonzero(self._sides == side * self._graph.bipartite)
        found = pd.Index(list(map(_spell, self.ids[nodes].tolist()))).get_indexer(asked)
        if (found < 0).any():
            noun = _SIDES[side] if self._graph.bipartite else "node"
            raise InputError(f"{self._graph.name} has no {noun} {asked[found.argmin()]!r}.")
        return nodes[found]


def _spell(id_: Any) -> str:
    """As in a file, 7 and 7.0 are one node, and so are the two ways to write é."""
    return unicodedata.normalize("NFC", str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_))
