"""Between a graph's node numbers and the ids in the user's file."""

import functools
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.snapshots import SnapshotSequence

if TYPE_CHECKING:
    import pandas as pd

SIDES = ("source", "destination")
UNKNOWN = -1


class NodeNames:
    """In a bipartite graph, user 7 and item 7 may be two nodes, so an id goes with its side."""

    def __init__(self, name: str, ids: np.ndarray, sides: np.ndarray | None) -> None:
        self.name, self.ids, self.sides = name, ids, sides

    @classmethod
    def of(cls, graph: EventGraph | SnapshotSequence) -> Self:
        sides = np.zeros(graph.nodes, np.int8)
        sides[graph.dst] = 1
        ids = np.arange(graph.nodes) if graph.node_ids is None else graph.node_ids
        return cls(graph.name, ids, sides if graph.bipartite else None)

    def index(self) -> "pd.Index":
        import pandas as pd

        if self.sides is None:
            return pd.Index(self.ids, name="node")
        return pd.MultiIndex.from_arrays([np.array(SIDES)[self.sides], self.ids], names=["side", "node"])

    def find(self, ids: Any, side: int) -> np.ndarray:
        """Each one's number, or `UNKNOWN`."""
        numbers = self._numbers[0 if self.sides is None else side]
        return np.array([numbers.get(id_, UNKNOWN) for id_ in spell_ids(ids)], np.int32)

    def pairs(self, sources: Iterable[Any], destinations: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of each pair's ends, which must all be known."""
        ends = pair_up(sources, destinations)
        src, dst = (self.find(ids, side) for side, ids in enumerate(ends))
        for side, found in enumerate((src, dst)):
            if (found == UNKNOWN).any():
                noun = "node" if self.sides is None else SIDES[side]
                raise InputError(f"{self.name} has no {noun} {spell_ids(ends[side])[found.argmin()]!r}.")
        return src, dst

    def add(self, ids: np.ndarray, sides: np.ndarray) -> None:
        """New nodes, which take the next numbers."""
        if len(ids):
            sides = sides * (self.sides is not None)
            if "_numbers" in vars(self):
                _enter(self._numbers, ids, sides, len(self.ids))
            alike = not len(self.ids) or ids.dtype == self.ids.dtype
            self.ids = np.concatenate([self.ids, ids], dtype=ids.dtype if alike else object, casting="unsafe")
            self.sides = None if self.sides is None else np.concatenate([self.sides, sides], dtype=np.int8)

    @functools.cached_property
    def _numbers(self) -> tuple[dict[str, int], dict[str, int]]:
        numbers: tuple[dict[str, int], dict[str, int]] = ({}, {})
        _enter(numbers, self.ids, np.zeros(len(self.ids), np.int8) if self.sides is None else self.sides, 0)
        return numbers


def _enter(numbers: tuple[dict[str, int], ...], ids: np.ndarray, sides: np.ndarray, first: int) -> None:
    for number, (id_, side) in enumerate(zip(spell_ids(ids), sides.tolist(), strict=True), start=first):
        numbers[side][id_] = number


def list_ids(ids: Any) -> list[Any]:
    """From one id, or from any collection of them."""
    given = ids.tolist() if hasattr(ids, "tolist") else ids
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def pair_up(sources: Any, destinations: Any) -> tuple[list[Any], list[Any]]:
    """A single id goes with each of the other side's."""
    src, dst = list_ids(sources), list_ids(destinations)
    if len(src) != len(dst) and 1 not in (len(src), len(dst)):
        raise InputError(
            f"There are {len(src):,} sources and {len(dst):,} destinations. Give as many of each."
        )
    return src * len(dst) if len(src) == 1 else src, dst * len(src) if len(dst) == 1 else dst


def spell_ids(ids: Any) -> list[str]:
    """As in a file, 7 and 7.0 are one node, and so are the two ways to write é."""
    texts = (str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_) for id_ in list_ids(ids))
    return [unicodedata.normalize("NFC", text.strip()) for text in texts]
