"""When a model's events happened: enough to tell a graph that lacks them, or has another unit of time."""

import math
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.plan.history import build_history, typical_age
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

    def begins(self, graph: EventGraph) -> bool:
        """Whether a graph begins with the model's events, from whatever origin."""
        own = next((opening for opening in self.openings[::-1] if opening.events <= graph.events), None)
        if (
            own is None
            or not own.elapsed
            or (other := Opening.of(graph, own.events)).checksum != own.checksum
        ):
            return False
        stretch = other.elapsed / own.elapsed
        if stretch and not math.isclose(stretch, 1, rel_tol=0.01):  # the same times may have been rounded
            raise InputError(
                f"{graph.name} begins with the model's events, but its times are in another unit: they span "
                f"{stretch:.6g} times as much. {self._ranges(graph)} Give it times in the model's unit."
            )
        return bool(stretch)

    def require_same_unit(self, graph: EventGraph) -> None:
        pace = 1.0 if self.in_seconds and graph.in_seconds else self._pace(graph)
        is_alike = (
            1 / _LARGEST_PACE_RATIO <= pace <= _LARGEST_PACE_RATIO if pace else graph.times[-1] >= self.first
        )
        if not is_alike:
            raise InputError(
                f"{graph.name} seems to have times in another unit. {self._ranges(graph)} Give it times in "
                f"the model's unit. {_OR_STANDALONE}"
            )

    def require_own_start(self, graph: EventGraph) -> None:
        """Of a graph that is about to be replayed."""
        holds_the_end = np.isin([self.last_in_training, self.last], graph.times).all()
        if graph.times[0] > self.first and (graph.times[0] >= self.last_in_training or holds_the_end):
            raise InputError(
                f"{graph.name} goes on from the model's events without them, so every node would seem new. "
                f"{self._ranges(graph)} Only a finished run's checkpoint has a state to go on from, and only "
                f"from its last time. Give one file, with the earlier events first. {_OR_STANDALONE}"
            )

    def _ranges(self, graph: EventGraph) -> str:
        first, last = graph.times[[0, -1]].tolist()
        return f"Its times run from {first} to {last}, and the model's from {self.first} to {self.last}."

    def _pace(self, graph: EventGraph) -> float | None:
        """For a graph that is long enough: how many times longer its nodes wait between events."""
        events = min(graph.events, self.training_events)
        age = typical_age(build_history(graph), events) if events >= _OPENING_EVENTS[0] else None
        return age / self.typical_age if age and self.typical_age else None
