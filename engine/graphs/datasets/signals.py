"""Seeded samples with a signal on each node, whose next value follows from its neighbours' present ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from engine.graphs.snapshots import SnapshotSequence, consecutive_bounds
from engine.graphs.static import no_features

_SEED = 0
_SETTLING_STEPS = 48  # left out, so that the first snapshots are like the rest
_GRID_SIDE = 18
_HOURS_A_DAY = 24
_REACH = 12
_REWIRED_SHARE = 0.1
_DAYS_A_WAVE = 20


class SnapshotSample(NamedTuple):
    name: str
    description: str
    nodes: int
    snapshots: int
    edges: int
    """As `SnapshotSequence.edges` counts them: a fixed graph's once."""


class _Drawn(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray
    signals: np.ndarray
    """[snapshots, nodes]."""


def snapshot_samples() -> dict[str, SnapshotSample]:
    """The samples with signals, by name. Generates nothing."""
    return {name: sample for name, (sample, _) in _SAMPLES.items()}


def generate_snapshot_sample(name: str) -> SnapshotSequence:
    sample, draw = _SAMPLES[name]
    drawn = draw(RandomState(_SEED), sample)
    return SnapshotSequence(
        name=name,
        src=drawn.src.astype(np.int32),
        dst=drawn.dst.astype(np.int32),
        weights=drawn.weights.astype(np.float32),
        bounds=drawn.bounds,
        nodes=sample.nodes,
        symmetric=False,
        signals=drawn.signals.astype(np.float32)[:, :, None],
        node_features=no_features(sample.nodes),
        notes=(f"Generated with seed {_SEED}. {sample.description}.",),
    )


def _mix(values: np.ndarray, src: np.ndarray, dst: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each node's own value and its sources'."""
    total = values + np.bincount(dst, weights * values[src], len(values))
    return total / (1 + np.bincount(dst, weights, len(values)))


def _traffic(random: RandomState, sample: SnapshotSample) -> _Drawn:
    """Jams arise at random and diffuse along a grid of two-way roads, under a daily cycle."""
    grid = np.arange(sample.nodes).reshape(_GRID_SIDE, _GRID_SIDE)
    near = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
    far = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
    src, dst = np.concatenate([near, far]), np.concatenate([far, near])
    weights = np.tile(random.uniform(0.5, 1.5, len(near)), 2)
    jam, speeds = np.zeros(sample.nodes), []
    for hour in range(-_SETTLING_STEPS, sample.snapshots):
        jam = 0.99 * _mix(jam, src, dst, weights) + random.standard_normal(sample.nodes)
        speeds.append(60 + 6 * np.cos(2 * np.pi * hour / _HOURS_A_DAY) - 4 * jam)
    bounds = np.tile(np.array([0, len(src)], np.int64), (sample.snapshots, 1))
    return _Drawn(src, dst, weights, bounds, np.round(speeds[_SETTLING_STEPS:], 1))


def _epidemic(random: RandomState, sample: SnapshotSample) -> _Drawn:
    """Cases travel in waves between nearby towns on a ring, along routes that open and close."""
    offsets = np.delete(np.arange(-_REACH, _REACH + 1), _REACH)
    dst = np.repeat(np.arange(sample.nodes), len(offsets))
    src = (dst + np.tile(offsets, sample.nodes)) % sample.nodes
    weights = random.uniform(0.5, 1.5, len(src))
    count = sample.edges // sample.snapshots
    opened, closed = np.split(random.permutation(len(src)), [count])
    cases, days, routes = np.full(sample.nodes, 20), [], []
    for day in range(-_SETTLING_STEPS, sample.snapshots):
        today = np.sort(opened)
        days.append(cases)
        routes.append(today)
        exposure = _mix(cases, src[today], dst[today], weights[today])
        growth = 1.05 + 0.08 * np.sin(2 * np.pi * day / _DAYS_A_WAVE)
        outbreaks = 30 * (random.random_sample(sample.nodes) < 0.01)
        cases = random.poisson(growth * exposure / (1 + exposure / 400) + outbreaks)
        old, new = (random.permutation(len(part))[: int(count * _REWIRED_SHARE)] for part in (opened, closed))
        opened[old], closed[new] = closed[new], opened[old]
    edges = np.concatenate(routes[_SETTLING_STEPS:])
    bounds = consecutive_bounds(np.full(sample.snapshots, count))
    return _Drawn(src[edges], dst[edges], weights[edges], bounds, np.array(days[_SETTLING_STEPS:]))


_SAMPLES: dict[str, tuple[SnapshotSample, Callable[[RandomState, SnapshotSample], _Drawn]]] = {
    sample.name: (sample, draw)
    for sample, draw in (
        (SnapshotSample("traffic", "Hourly speeds on a fixed grid of roads", 324, 192, 1224), _traffic),
        (
            SnapshotSample("epidemic", "Daily cases in towns whose routes change", 300, 160, 192_000),
            _epidemic,
        ),
    )
}
