"""What can be told quickly of a graph before a comparison reads it: its kind and its size."""

import functools
import gzip
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.config import RunConfig
from engine.errors import InputError
from engine.graphs.datasets.samples import samples
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.events import EventGraph
from engine.graphs.lengths import parse_length
from engine.graphs.load import load_graph
from engine.graphs.load_snapshots import as_snapshots
from engine.graphs.snapshots import MAX_SNAPSHOTS, SnapshotSequence
from engine.graphs.split import split_counts
from engine.graphs.windows import check_lengths

HEAD_BYTES = 4 << 20
"""Of a longer file only this much is read, since the app waits for it."""

# Guesses, for a graph that is not read to its end.
_BYTES_AN_EVENT = 20
_EVENTS_A_NODE = 20
_SNAPSHOTS = 64
_STRIDES_A_WINDOW = 4


class SequenceSize(NamedTuple):
    snapshots: int
    edges: float
    """In the mean snapshot, as the graph lists them."""

    def training_steps(self, snapshots_a_step: int) -> int:
        """The last snapshot is only ever predicted."""
        return min(split_counts(max(1, self.snapshots - 1))[0], self.snapshots - 1) - snapshots_a_step + 1


@dataclass(frozen=True)
class Outline:
    events: int
    """Or a sequence's edges."""
    nodes: int
    is_sequence: bool = False
    """Whether it is made of snapshots already."""
    read: Callable[[], Any] | None = None
    """Gives the graph itself, where that is quick. Without it, every size is a guess."""


def guessed_outline(events: int, is_sequence: bool = False) -> Outline:
    return Outline(events, events // _EVENTS_A_NODE + 1, is_sequence)


@functools.cache
def sample_outline(name: str) -> Outline:
    read = functools.cache(functools.partial(load_graph, name))
    if sequence := snapshot_samples().get(name):
        return Outline(sequence.edges, sequence.nodes, is_sequence=True, read=read)
    return Outline(samples()[name].events, samples()[name].nodes, read=read)


def is_json(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz"))


def file_outline(path: Path, reading: Mapping[str, Any]) -> Outline:
    """A file that cannot be read is judged by its name and length. The run will say what is wrong with it."""
    status = path.stat()
    return _file_outline(path, status.st_size, status.st_mtime_ns, tuple(reading.items()))


@functools.lru_cache(maxsize=8)
def _file_outline(path: Path, size: int, modified_ns: int, options: tuple[tuple[str, Any], ...]) -> Outline:
    reading = dict(options)
    rows = reading.get("rows") or sys.maxsize
    guess = guessed_outline(min(rows, size // _BYTES_AN_EVENT + 1), is_json(path))
    try:
        head, share = _head(path)
        with tempfile.TemporaryDirectory() as folder:
            # The copy keeps the name, which tells the format and stands in messages.
            (copy := Path(folder, path.name)).write_bytes(head)
            graph = load_graph(copy, **reading)
    except (InputError, OSError, EOFError, zlib.error):
        return guess
    if not isinstance(graph, EventGraph | SnapshotSequence):
        return guess
    is_sequence, events = isinstance(graph, SnapshotSequence), len(graph.src)
    if share == 1:
        return Outline(events, graph.nodes, is_sequence, lambda: graph)
    return guessed_outline(min(rows, round(events / share)), is_sequence)


def _head(path: Path) -> tuple[bytes, float]:
    """The file's first whole lines, unzipped, and about what share of it they are."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        head = stream.read(HEAD_BYTES)
        share = file.tell() / (os.fstat(file.fileno()).st_size + 1)
        return (head[: head.rfind(b"\n") + 1], share) if stream.read(1) else (head, 1)


def check_cut(name: str, outline: Outline, config: RunConfig) -> None:
    """Refuse snapshot options that suit no graph, or that do not suit this one if it can be read."""
    check_lengths(config.window, config.stride)
    size = sequence_size(outline, config.window, config.stride)
    if outline.read is not None and size.training_steps(config.snapshots) < 1:
        raise InputError(
            f"{name} has {size.snapshots:,} snapshots, too few to train on {config.snapshots} a step. "
            f"Take fewer a step{'' if outline.is_sequence else ', or shorten the stride'}."
        )


@functools.lru_cache(maxsize=32)
def sequence_size(outline: Outline, window: str | None, stride: str | None) -> SequenceSize:
    """What a snapshot model gets. It is exact where the graph can be read."""
    if outline.read is not None:
        bounds = as_snapshots(outline.read(), window, stride).bounds
        return SequenceSize(len(bounds), float(np.diff(bounds).mean()))
    if outline.is_sequence:
        return SequenceSize(_SNAPSHOTS, outline.events / _SNAPSHOTS)
    width, step = (
        parse_length(length, flag) if length else None
        for length, flag in ((window, "--window"), (stride, "--stride"))
    )
    strides = float(width.size / step.size) if width and step else _STRIDES_A_WINDOW
    events = outline.events / _SNAPSHOTS  # in a stride; only the graph could say how many a duration holds
    if (given := step or width) and not given.unit:
        events = float(given.size) / (1 if step else strides)
    return SequenceSize(
        min(max(2, round(outline.events / events)), MAX_SNAPSHOTS), min(events * strides, outline.events)
    )
