"""Keeps what is worked out about a graph, for as long as the graph is kept."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from engine.graphs.load import Graph

Kind = TypeVar("Kind", bound=Graph)
Result = TypeVar("Result")

_RESULTS: WeakKeyDictionary[Graph, dict[object, Any]] = WeakKeyDictionary()


def compute_once(analysis: Callable[[Kind], Result], graph: Kind) -> Result:
    results = _RESULTS.setdefault(graph, {})
    if analysis not in results:
        results[analysis] = analysis(graph)
    return results[analysis]
