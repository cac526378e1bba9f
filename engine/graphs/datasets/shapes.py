"""Seeded static graphs of each shape of degree distribution, and the samples made from them."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from engine.errors import InputError
from engine.graphs.static import MAX_NODES, StaticGraph, no_features
from engine.util.options import unknown

Endpoints = tuple[np.ndarray, np.ndarray]

_HUB_EXPONENT = -0.8
_SMALL_GRAPH_NODES = 118


class StaticSample(NamedTuple):
    description: str
    nodes: int
    edges: int


class _Shape(NamedTuple):
    draw: Callable[[RandomState, int, int], Endpoints]
    nodes: int
    edges: int


def generate_static(
    shape: str, nodes: int | None = None, edges: int | None = None, seed: int = 0
) -> StaticGraph:
    """Make a graph of one shape: even, hubs, batched or dense. It may have self-loops and duplicates.

    With no size it is the benchmarks' graph. With one of the two it keeps that graph's mean degree.
    """
    if shape not in _SHAPES:
        raise unknown("shape of graph", shape, _SHAPES)
    full = _SHAPES[shape]
    _check("nodes", nodes, 1, MAX_NODES)
    _check("edges", edges, 0, MAX_NODES)
    _check("seed", seed, 0, 2**32 - 1)
    if nodes is None:
        nodes = full.nodes if edges is None else max(1, edges * full.nodes // full.edges)
    if edges is None:
        edges = nodes * full.edges // full.nodes
    try:
        src, dst = (ends.astype(np.int32) for ends in full.draw(RandomState(seed), nodes, edges))
    except MemoryError:
        raise InputError(f"A graph of {edges:,} edges does not fit in memory. Ask for fewer.") from None
    return StaticGraph(
        name=shape,
        src=src,
        dst=dst,
        nodes=nodes,
        node_features=no_features(nodes),
        graph_of_node=np.arange(nodes, dtype=np.int32) // _SMALL_GRAPH_NODES if shape == "batched" else None,
        notes=(f"Generated as {shape}, with seed {seed}.",),
    )


def static_samples() -> dict[str, StaticSample]:
    """The static samples by name, the default first. Generates nothing."""
    return {name: sample for name, (_, sample) in _SAMPLES.items()}


def generate_sample(name: str) -> StaticGraph:
    shape, sample = _SAMPLES[name]
    return replace(generate_static(shape, sample.nodes, sample.edges), name=name)


def _check(name: str, value: int | None, low: int, high: int) -> None:
    if value is not None and not (isinstance(value, Integral) and low <= value <= high):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


def _even(random: RandomState, nodes: int, edges: int) -> Endpoints:
    """Both ends are uniform."""
    return random.randint(0, nodes, edges, np.int64), random.randint(0, nodes, edges, np.int64)


def _hubs(random: RandomState, nodes: int, edges: int) -> Endpoints:
    """Sources are uniform, and targets follow a power law. Ids are shuffled, so that hubs lie apart."""
    weights = np.arange(1, nodes + 1) ** _HUB_EXPONENT
    ranks = random.choice(nodes, edges, p=weights / weights.sum())
    return random.randint(0, nodes, edges, np.int64), random.permutation(nodes)[ranks]


def _batched(random: RandomState, nodes: int, edges: int) -> Endpoints:
    """Each node draws as many sources as any other, from its own small graph."""
    dst = _each_in_turn(nodes, edges)
    first = dst - dst % _SMALL_GRAPH_NODES
    size = np.minimum(_SMALL_GRAPH_NODES, nodes - first)
    return first + (random.random_sample(edges) * size).astype(np.int64), dst


def _dense(random: RandomState, nodes: int, edges: int) -> Endpoints:
    """Each node draws as many sources as any other, from all nodes."""
    return random.randint(0, nodes, edges, np.int64), _each_in_turn(nodes, edges)


def _each_in_turn(nodes: int, edges: int) -> np.ndarray:
    return np.arange(edges, dtype=np.int64) * nodes // max(edges, 1)


_SHAPES = {
    "even": _Shape(_even, 500_000, 8_000_000),
    "hubs": _Shape(_hubs, 170_000, 2_400_000),
    "batched": _Shape(_batched, 1024 * _SMALL_GRAPH_NODES, 1024 * _SMALL_GRAPH_NODES * 51),
    "dense": _Shape(_dense, 8192, 8192 * 512),
}
_SAMPLES = {
    "even-degrees": ("even", StaticSample("Every node has about 16 neighbours", 20_000, 320_000)),
    "hub-degrees": ("hubs", StaticSample("A few hubs have thousands of neighbours", 22_000, 310_000)),
    "small-graphs": ("batched", StaticSample("A batch of 48 graphs of 118 nodes", 5_664, 288_864)),
    "high-degrees": ("dense", StaticSample("Few nodes, with 512 edges into each", 640, 327_680)),
}
