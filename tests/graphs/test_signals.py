import numpy as np
import pytest

from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.load import load_graph


@pytest.mark.parametrize("name", snapshot_samples())
def test_a_sample_is_as_listed_and_repeats(name):
    graph = load_graph(name)
    assert (graph.nodes, graph.snapshots, graph.edges) == snapshot_samples()[name][2:]
    assert graph.signals.shape == (graph.snapshots, graph.nodes, 1)
    assert load_graph(name).fingerprint == graph.fingerprint


@pytest.mark.parametrize("name", snapshot_samples())
def test_neighbours_tell_more_than_a_node_itself(name):
    graph = load_graph(name)
    signals = graph.signals[:, :, 0]
    means = []
    for snapshot, values in enumerate(signals[:-1]):
        src, dst, weights = (part[graph.edges_of(snapshot)] for part in (graph.src, graph.dst, graph.weights))
        total = values + np.bincount(dst, weights * values[src], graph.nodes)
        means.append(total / (1 + np.bincount(dst, weights, graph.nodes)))
    # The best line through a node's own value is at least as good as the last value, and as the mean.
    alone, together = (
        1 - np.corrcoef(np.ravel(x), signals[1:].ravel())[0, 1] ** 2 for x in (signals[:-1], means)
    )
    assert together < 0.75 * alone


def test_a_tenth_of_the_epidemics_routes_change_each_day():
    graph = load_graph("epidemic")
    edges = list(zip(graph.src.tolist(), graph.dst.tolist(), graph.weights.tolist(), strict=True))
    days = [set(edges[graph.edges_of(day)]) for day in range(10)]
    assert {len(days[day] & days[day + 1]) / len(days[day]) for day in range(9)} == {0.9}
