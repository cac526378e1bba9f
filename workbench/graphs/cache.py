"""Reads a graph once, and keeps what is worked out about it, until its file or options change."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import streamlit as st

from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.load import Graph, load_graph
from workbench.graph_picker import OneGraph
from workbench.graph_picker.on_disk import OnDisk, on_disk

Kind = TypeVar("Kind", bound=Graph)
Result = TypeVar("Result")

_RESULTS: WeakKeyDictionary[Graph, dict[object, Any]] = WeakKeyDictionary()


def read_file(chosen: OneGraph, file: Path) -> Graph:
    return _file(chosen.name, str(file), chosen.reading, on_disk(file, chosen.reading))


def compute_once(analysis: Callable[[Kind], Result], graph: Kind) -> Result:
    """The result lives as long as the graph does."""
    results = _RESULTS.setdefault(graph, {})
    if analysis not in results:
        results[analysis] = analysis(graph)
    return results[analysis]


@st.cache_resource(max_entries=2, ttl="1h", show_spinner="Reading the file")  # each may take gigabytes
def _file(name: str, path: str, reading: dict[str, Any], found: OnDisk) -> Graph:
    return load_graph(public_graph(name) or path, **reading)  # a public graph's file is checked first
