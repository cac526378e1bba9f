"""What the user asks, and the engine's cached answers."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from engine.analysis.simulate.predict import Prediction, predict
from engine.graphs.events import EventGraph
from engine.graphs.load import read_source, require_events
from engine.graphs.options import ReadOptions
from engine.profile.profile import Profile
from workbench.widgets.fields import field_of


@dataclass(frozen=True, kw_only=True)
class Question:
    run: int
    """The position of the measured run to start from."""
    strategy: str
    """A name, or TOML."""
    depth: int | None = None
    workers: int | None = None
    """This and the link are `None` where they stay as measured."""
    link: str | None = None
    bandwidth: float | None = None
    latency: float | None = None
    speed: tuple[tuple[str, float], ...] = ()
    graph: tuple[str, ...] = ()
    """The graph and its reading options, as `dgnn` takes them. Empty where it is not at hand."""

    @property
    def changes(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in ("depth", "workers", "link", "bandwidth", "latency")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def imaginary(self) -> bool:
        """Whether it changes what no run's options could."""
        return bool(self.speed or self.link) or self.bandwidth is not None or self.latency is not None

    def with_workers(self, workers: int, measured: int) -> "Question":
        """A link to host memory does not stand for one between workers, nor the other way round."""
        other = dataclasses.replace(self, workers=None if workers == measured else workers)
        same_link = (workers > 1) == ((self.workers or measured) > 1)
        return other if same_link else dataclasses.replace(other, link=None, bandwidth=None, latency=None)


@functools.lru_cache(maxsize=64)
def answer(profile: Profile, question: Question) -> Prediction:
    graph = None
    if question.workers is not None and question.graph:
        file = Path(question.graph[0])
        graph = _graph(question.graph, file.stat().st_mtime_ns if file.is_file() else 0)
    return predict(
        profile,
        run=question.run,
        strategy=question.strategy,
        speed=dict(question.speed),
        graph=graph,
        **question.changes,
    )


@st.cache_resource(max_entries=1, ttl="1h", show_spinner="Reading the graph")  # it may take gigabytes
def _graph(arguments: tuple[str, ...], modified_ns: int) -> EventGraph:
    reading: dict[str, Any] = {}
    for argument in arguments[1:]:
        flag, valued, value = argument.removeprefix("--").partition("=")
        name = flag.removeprefix("no-").replace("-", "_")
        kind = field_of(ReadOptions, name).metadata["kind"]
        reading[name] = kind(value) if valued else not flag.startswith("no-")
    return require_events(read_source(arguments[0], reading, times_wanted=True))
