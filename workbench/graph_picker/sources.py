"""The graphs that a page can offer, and which of them a result was measured on."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

from engine.errors import InputError
from engine.graphs.datasets.catalogue import PublicGraph, public_graph, public_graphs
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import static_samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.options import KINDS
from engine.profile.legible import legible
from engine.util.files import home
from engine.util.words import byte_size
from workbench.graph_picker import public
from workbench.graph_picker.on_disk import on_disk
from workbench.store.graph_at_hand import measured_graphs
from workbench.store.library import Entry
from workbench.store.own_graphs import OwnGraph, id_of, is_there, own_graphs, require_file
from workbench.store.readings import Reading, load_reading, without_features

GENERATED = "generated graph"
FOR_ALL = ("rows", "random_edge_features", "missing", "date_order", "decimal")
"""The options that one graph of a comparison may pass to the others, since they suit any table."""


class Recipe(NamedTuple):
    """Of a generated graph."""

    kind: str = KINDS[0]
    events: int = 200_000

    @property
    def file(self) -> Path:
        return home("graphs") / f"{self.kind}-{self.events}.csv"


@dataclass(frozen=True)
class Source:
    id: str
    """What a URL calls it."""
    name: str
    """No two of the user's graphs have the same."""
    origin: Literal["sample", "public", "generated", "own"]
    argument: str
    """What `dgnn` takes as GRAPH."""
    about: str = ""
    reading: Reading = field(default_factory=dict)
    as_measured: bool = False
    """It is read as for the open result, and not as the user has it saved."""
    recipe: Recipe | None = None

    @property
    def saved_as(self) -> str:
        """The id under which its reading options are kept."""
        return graph.name if (graph := self.public) else self.id.partition(".")[0]

    @property
    def public(self) -> PublicGraph | None:
        return public_graph(self.argument) if self.origin == "public" else None

    @property
    def label(self) -> str:
        """For a list, in which the public graphs must stand out from those that are at hand."""
        return self.name + (" (as measured)" if self.as_measured else " (public)" * (self.origin == "public"))

    def find_file(self) -> Path:
        """Of any but a sample."""
        if graph := self.public:
            if not graph.is_cached():
                raise InputError(f"Download {graph.name} first.")
            return graph.path()
        require_file(Path(self.argument))
        return Path(self.argument)

    def generated_by(self, recipe: Recipe) -> "Source":
        return replace(self, name=recipe.file.stem, argument=str(recipe.file), recipe=recipe)


class Measured(NamedTuple):
    sources: list[Source]
    absent: list[str]
    """The names of those that are not at hand."""


def list_sources() -> dict[str, Source]:
    """By id: the user's own, newest first; the samples; a generated graph; and the public ones."""
    found = [
        *(
            _sample(name, each.description, f"{each.events:,} events", each.nodes)
            for name, each in samples().items()
        ),
        *(
            _sample(name, each.description, f"{each.snapshots:,} snapshots", each.nodes)
            for name, each in snapshot_samples().items()
        ),
        *(
            _sample(name, each.description, f"{each.edges:,} edges", each.nodes)
            for name, each in static_samples().items()
        ),
        Source(GENERATED, GENERATED, "generated", "", reading=load_reading(GENERATED)),
        *(
            Source(name, name, "public", name, public.summary(graph), load_reading(name))
            for name, graph in public_graphs().items()
        ),
    ]
    for graph in own_graphs().values():
        name = _number(legible(graph.path.name), {source.name for source in found})
        reading = load_reading(graph.id)
        found.insert(0, Source(graph.id, name, "own", str(graph.path), _describe(graph, reading), reading))
    return {source.id: source for source in found}


def find_measured(opened: Entry | None, known: dict[str, Source], with_features: bool) -> Measured:
    """`with_features` says whether the result's runs read any."""
    found, absent = [], []
    for argument, reading in measured_graphs(opened) if opened else []:
        if reading is not None and (source := _find(argument, known)):
            found.append((source, reading))
        else:
            absent.append(legible(Path(argument).name))
    saved = [source.reading if with_features else without_features(source.reading) for source, _ in found]
    shared = share_options(saved)
    sources = [
        source if source.id in known and shared | own == reading else _as_measured(source, reading)
        for (source, reading), own in zip(found, saved, strict=True)
    ]
    return Measured(sources, absent)


def share_options(readings: list[Reading]) -> Reading:
    return {option: value for reading in readings for option, value in reading.items() if option in FOR_ALL}


def _find(argument: str, known: dict[str, Source]) -> Source | None:
    path = Path(argument)
    if not path.is_absolute():
        graph = public_graph(argument)
        return None if graph and not graph.is_cached() else known.get(graph.name if graph else argument)
    if path.parent == home("graphs") and (made := re.fullmatch(rf"({'|'.join(KINDS)})-(\d+)", path.stem)):
        return known[GENERATED].generated_by(Recipe(made[1], int(made[2])))
    if not is_there(path):
        return None
    return known.get(id_of(path)) or Source(id_of(path), legible(path.name), "own", argument)


def _as_measured(source: Source, reading: Reading) -> Source:
    digest = hashlib.sha256(ascii(sorted(reading.items())).encode()).hexdigest()[:6]
    return replace(source, id=f"{source.id}.{digest}", reading=reading, as_measured=True)


def _sample(name: str, description: str, size: str, nodes: int) -> Source:
    return Source(name, name, "sample", name, f"{description}. {size}, {nodes:,} nodes.")


def _number(name: str, taken: set[str]) -> str:
    numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(each for each in numbered if each not in taken)


def _describe(graph: OwnGraph, reading: Reading) -> str:
    added = f"{datetime.fromtimestamp(graph.added_ns / 1e9):%d %b %Y %H:%M}"
    size = byte_size(sum(size for _, size, _ in on_disk(graph.path, reading).files))
    return (
        f"{size if is_there(graph.path) else 'Missing'}, {'uploaded' if graph.is_upload else 'added'} {added}"
    )
