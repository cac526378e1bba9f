import numpy as np
import pytest

from engine.errors import InputError
from engine.graphs.datasets.shapes import generate_static, static_samples
from engine.graphs.load_static import load_static_graph


def degrees(ends, graph):
    return np.bincount(ends, minlength=graph.nodes)


@pytest.mark.parametrize("shape", ["even", "hubs", "batched", "dense"])
def test_a_seed_fixes_the_graph(shape):
    first, again, other = (generate_static(shape, nodes=300, edges=2000, seed=seed) for seed in (1, 1, 2))
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert first.edge_index().shape == (2, 2000)
    assert 0 <= first.edge_index().min() < first.edge_index().max() < 300
    assert generate_static(shape, nodes=3, edges=0).edge_index(undirected=True).shape == (2, 0)


def test_even_and_dense_have_no_hubs():
    even, dense = generate_static("even", nodes=5000), generate_static("dense", nodes=100)
    assert even.edges == 16 * 5000
    assert degrees(even.dst, even).max() < 40
    assert set(degrees(dense.dst, dense)) == {512}


def test_hubs_follow_the_power_law_with_shuffled_ids():
    graph = generate_static("hubs", nodes=10_000, edges=500_000)
    into = degrees(graph.dst, graph)
    ranked = np.sort(into)[::-1]
    assert ranked[0] / ranked[9] == pytest.approx(10**0.8, rel=0.1)
    assert np.argsort(into)[-10:].max() > 1000
    assert degrees(graph.src, graph).max() < 100


def test_batched_edges_stay_in_their_graph():
    graph = generate_static("batched", nodes=300)
    assert np.bincount(graph.graph_of_node).tolist() == [118, 118, 64]
    np.testing.assert_array_equal(graph.graph_of_node[graph.src], graph.graph_of_node[graph.dst])
    assert set(degrees(graph.dst, graph)) == {51}


@pytest.mark.parametrize("name", static_samples())
def test_samples_are_as_listed(name):
    graph = load_static_graph(name)
    assert (graph.name, graph.nodes, graph.edges) == (name, *static_samples()[name][1:])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["hub"], "Did you mean 'hubs'"), (["even", 0], "nodes must be"), (["even", 5, 1.5], "edges must be")],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        generate_static(*arguments)
