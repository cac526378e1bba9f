"""The one way in for graphs: from a file, the name of a sample or a public graph, or an object in memory."""

import dataclasses
import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.graphs.adjacency import read_adjacency
from engine.graphs.columns.features import with_random_features
from engine.graphs.columns.kinds import Graph, refuse_options
from engine.graphs.datasets.catalogue import PublicGraph, public_graph, public_graphs
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.shapes import generate_sample, static_samples
from engine.graphs.datasets.signals import generate_snapshot_sample, snapshot_samples
from engine.graphs.events import EventGraph
from engine.graphs.file_features import FileFeatures
from engine.graphs.options import ReadOptions
from engine.graphs.questions import AmbiguityError
from engine.graphs.read_file import read_file
from engine.graphs.read_object import read_object
from engine.graphs.read_signals import is_data_sequence, place_signals, read_data_sequence, read_signals
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.graphs.table import Remarks
from engine.util.files import expand_user
from engine.util.options import flag
from engine.util.resources import free_bytes

_MOST_OF_FREE_MEMORY = 0.75
_FOR_EVENTS = {"rows", "label", "features", "edge_features", "random_edge_features"}


# The source decides the kind, and callers know their source: `Any` spares each of them a cast.
def load_graph(source: Any, **reading_options: Any) -> EventGraph | Any:
    """Read timed events; a `SnapshotSequence` if the source lists snapshots; or else a `StaticGraph`.

    `source` is a path, the name of a sample or a public graph, a DataFrame, arrays (src, dst, time), PyG's
    `TemporalData` or `Data`, a list of `Data`, or a graph. The options are those of `dgnn inspect`. What the
    reader decided is in the graph's `notes`, and what it changed is in its `warnings`.
    """
    graph = read_source(source, reading_options, times_wanted=True)
    if not (isinstance(graph, EventGraph) and isinstance(features := graph.edge_features, FileFeatures)):
        return graph
    if features.nbytes > _MOST_OF_FREE_MEMORY * free_bytes():
        note = "The edge features stay in their file, since they would fill the memory."
        return dataclasses.replace(graph, notes=tuple(dict.fromkeys((*graph.notes, note))))
    with reading(_name(source)):
        return dataclasses.replace(graph, edge_features=features.read())


def load_events(source: Any, **reading_options: Any) -> EventGraph:
    """As `load_graph`, for work that needs times."""
    return require_events(load_graph(source, **reading_options))


def require_events(graph: Graph) -> EventGraph:
    if isinstance(graph, SnapshotSequence):
        raise InputError(
            f"{graph.name} is a sequence of snapshots, and this model learns from timed events. "
            "Train on it with --model tgcn, evolvegcn or dysat."
        )
    if isinstance(graph, StaticGraph):
        raise InputError(
            f"{graph.name} is a static graph: it has no time column, and these models learn from timed "
            "events. Give a graph with times, or time attention on this one with `dgnn kernels`."
        )
    return graph


def read_source(source: Any, reading_options: dict[str, Any], times_wanted: bool) -> Graph:
    """Where times are wanted, a table with a column that might hold them is never taken to be static.

    It leaves edge features in their file where it can, for a run to put where it wants them.
    """
    options = ReadOptions.of(reading_options)
    if isinstance(source, str | os.PathLike):
        source = _find(source)
    if isinstance(source, PublicGraph):
        from engine.graphs.datasets.download import fetch_graph  # slow to import

        graph = read_source(fetch_graph(source, read_download), reading_options, times_wanted)
        return dataclasses.replace(graph, name=source.name, notes=(f"Credit: {source.credit}.", *graph.notes))
    if options.signals is not None:
        return _read_with_signals(source, options)
    with reading(_name(source)):
        if is_data_sequence(source):
            refuse_options(options)
            return read_data_sequence(list(source))
        if isinstance(source, StaticGraph | SnapshotSequence):
            refuse_options(options)
            return source
        read = read_file if isinstance(source, Path) else read_object
        graph = read(source, options, times_wanted)
        if isinstance(graph, EventGraph) and options.random_edge_features is not None:
            return with_random_features(graph, options.random_edge_features)
        return graph


def _read_with_signals(source: Any, options: ReadOptions) -> SnapshotSequence:
    """Signals that are given as the graph too have no edges."""
    if unused := options.given().keys() & _FOR_EVENTS:
        raise InputError(f"{flag(min(unused))} is for events, and cannot go with --signals. Leave it out.")
    given, remarks, adjacency = options.signals, Remarks(), None
    own = dataclasses.replace(
        options, signals=None, signal_columns=None, signal_header=None, node_features=None
    )
    is_path = isinstance(given, str | os.PathLike)
    if source is not given and not (
        is_path and isinstance(source, Path) and source.resolve() == expand_user(given).resolve()
    ):
        with reading(_name(source)):
            read = read_file if isinstance(source, Path) else read_object
            adjacency = read_adjacency(
                source, own, lambda: source if isinstance(source, Graph) else read(source, own, False)
            )
    with reading(f"the signals{f' in {expand_user(given)}' if is_path else ''}"):
        signals = read_signals(given, adjacency, options, remarks)
    own_name = source.name.partition(".")[0] if isinstance(source, Path) else "signals"
    name = adjacency.graph.name if adjacency else own_name
    with reading(f"{_name(source)} with its signals"):
        return place_signals(name, signals, adjacency, options, remarks)


def _name(source: Any) -> object:
    if isinstance(source, str | os.PathLike):
        return expand_user(source)
    return source.name if isinstance(source, Graph) else f"the {type(source).__name__}"


def read_download(path: Path) -> EventGraph:
    """It is about to be renamed, so the cache would never be asked for it."""
    with reading(path):
        return require_events(read_file(path, ReadOptions(), times_wanted=True, use_cache=False))


@contextmanager
def reading(shown: object) -> Iterator[None]:
    """Names the source in any error."""
    try:
        yield
    except AmbiguityError as error:
        raise AmbiguityError(f"Cannot read {shown}. {error}", error.option, error.choices) from error
    except InputError as error:
        raise InputError(f"Cannot read {shown}. {error}") from error
    except MemoryError:
        raise InputError(f"Cannot read {shown}. It does not fit in memory; use a part of it.") from None


def _find(source: str | os.PathLike[str]) -> Path | PublicGraph | SnapshotSequence | StaticGraph:
    """A file comes before a sample of the same name, a sample before a folder, and that before a download."""
    path = expand_user(source)
    exists, folder = os.path.exists(path), os.path.isdir(path)  # noqa: PTH110, PTH112 (these never raise)
    if exists and not folder:
        return path
    stored = samples()
    known = [*stored, *snapshot_samples(), *static_samples()]
    if isinstance(source, str) and source in known:
        if source in stored:
            return stored[source].path
        return generate_sample(source) if source in static_samples() else generate_snapshot_sample(source)
    if folder and source != "":
        return path
    if isinstance(source, str) and (public := public_graph(source)):
        return public
    close = difflib.get_close_matches(str(source), [*known, *public_graphs()], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(
        f"There is no file or sample named {str(source)!r}.{hint} The samples are: {', '.join(known)}. "
        f"The public graphs are: {', '.join(public_graphs())}."
    )
