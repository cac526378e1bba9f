"""When a model's events happened: enough to tell a graph that lacks them, or has another unit of time."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.plan.history import typical_age
from engine.training.events.dataset import Dataset

_OPENING_EVENTS = [2**power for power in range(5, 21)]  # fewer could match by chance
_LARGEST_PACE_RATIO = 30  # half of that from seconds to minutes
_OR_STANDALONE = "If it has events of its own, in the same unit, pass --standalone."


class Opening(NamedTuple):
    """A graph's first events. Nodes are numbered as they appear, so the checksum outlasts any renaming."""

    events: int
    checksum: int
    elapsed: float

    @classmethod
    def of(cls, graph: EventGraph, events: int) -> Self:
        pairs = np.stack([graph.src[:events], graph.dst[:events]]).astype("<i4")
        return cls(events, zlib.crc32(pairs.data), float(graph.times[events - 1] - graph.times[0]))


@dataclass(frozen=True, kw_only=True)
class TrainedTimes:
    first: float
    last_in_training: float
    last: float
    in_seconds: bool
    training_events: int
    typical_age: float | None
    openings: tuple[Opening, ...]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        graph, events = dataset.graph, dataset.train.stop
        first, last_in_training, last = graph.times[[0, events - 1, -1]].tolist()
        return cls(
            first=first,
            last_in_training=last_in_training,
            last=last,
            in_seconds=graph.in_seconds,
            training_events=events,
            typical_age=typical_age(dataset.history, events),
            openings=tuple(Opening.of(graph, count) for count in _OPENING_EVENTS if count <= graph.events),
        )

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        data = data | {"openings": tuple(Opening(*opening) for opening in data["openings"])}
        return cls(**data)

    def require_fit(self, dataset: Dataset) -> None:
        graph = dataset.graph
        first, last = graph.times[[0, -1]].tolist()
        ranges = f"Its times run from {first} to {last}, and the model's from {self.first} to {self.last}."
        other_unit = f"{ranges} Give it times in the model's unit."
        if stretch := self._stretch(graph):
            if not math.isclose(stretch, 1, rel_tol=0.01):  # the same times may have been rounded
                raise InputError(
                    f"{graph.name} begins with the model's events, but its times are in another unit: they "
                    f"span {stretch:.6g} times as much. {other_unit}"
                )
            return
        pace = 1.0 if self.in_seconds and graph.in_seconds else self._pace(dataset)
        if not 1 / _LARGEST_PACE_RATIO <= (pace or 1) <= _LARGEST_PACE_RATIO or (
            not pace and last < self.first
        ):
            raise InputError(
                f"{graph.name} seems to have times in another unit. {other_unit} {_OR_STANDALONE}"
            )
        holds_the_end = np.isin([self.last_in_training, self.last], graph.times).all()
        if first > self.first and (first >= self.last_in_training or holds_the_end):
            raise InputError(
                f"{graph.name} goes on from the model's events without them, and a model keeps no node "
                f"memory, so every node would seem new. {ranges} Give one file, with the earlier events "
                f"first and all times in the model's unit. {_OR_STANDALONE}"
            )

    def _stretch(self, graph: EventGraph) -> float | None:
        """For a graph that begins with the model's events: how many times longer they take there."""
        own = next((opening for opening in self.openings[::-1] if opening.events <= graph.events), None)
        if own is None or (other := Opening.of(graph, own.events)).checksum != own.checksum:
            return None
        return other.elapsed / own.elapsed if own.elapsed else None

    def _pace(self, dataset: Dataset) -> float | None:
        """For any other that is long enough: how many times longer its nodes wait between events."""
        events = min(dataset.test.stop, self.training_events)
        age = typical_age(dataset.history, events) if events >= _OPENING_EVENTS[0] else None
        return age / self.typical_age if age and self.typical_age else None
