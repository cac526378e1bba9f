import tomllib

import numpy as np
import pytest

from engine.errors import InputError
from engine.graphs.datasets.generate import generate_graph
from engine.graphs.datasets.samples import samples
from engine.graphs.load import load_graph
from engine.graphs.options import KINDS
from engine.graphs.write import write_csv
from engine.util.files import find_shipped


def assert_same(read, made):
    assert (read.nodes, read.bipartite, read.fingerprint) == (made.nodes, made.bipartite, made.fingerprint)
    np.testing.assert_array_equal(read.edge_features, made.edge_features, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("events", "nodes"), [(1, 2), (5, 3), (300, 101), (3000, 200)])
def test_any_size_is_met_and_reads_back(tmp_path, kind, events, nodes):
    graph = generate_graph(kind, events=events, nodes=nodes, edge_features=2)
    assert (graph.events, graph.nodes) == (events, nodes)
    assert not (graph.src == graph.dst).any()
    write_csv(graph, tmp_path / "graph.csv")
    assert_same(load_graph(tmp_path / "graph.csv"), graph)


def test_too_many_nodes_for_the_events_is_warned_of():
    graph = generate_graph(events=10, nodes=1000)
    assert graph.nodes == 20
    assert "20 of the 1,000" in graph.warnings[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_the_events(kind):
    first = generate_graph(kind, events=500).fingerprint
    assert first == generate_graph(kind, events=500, edge_features=4).fingerprint
    assert first != generate_graph(kind, events=500, seed=1).fingerprint


@pytest.mark.parametrize("kind", KINDS)
def test_the_past_predicts_destinations_except_in_the_control(kind):
    graph = generate_graph(kind, events=6000, nodes=1000)
    random = np.random.default_rng(0)
    wins = []
    for event in range(3000, 6000):
        recent = np.concatenate([graph.src[event - 500 : event], graph.dst[event - 500 : event]])
        other = random.integers(graph.nodes)
        wins.append(np.sign((recent == graph.dst[event]).sum() - (recent == other).sum()))
    auc = (np.mean(wins) + 1) / 2
    assert abs(auc - 0.5) < 0.03 if kind == "uniform" else auc > 0.75


def test_features_say_something_about_the_destination():
    graph = generate_graph("communities", edge_features=8)
    busiest = graph.edge_features[graph.dst == np.bincount(graph.dst).argmax()]
    assert busiest.var(axis=0).mean() < graph.edge_features.var(axis=0).mean() / 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"kind": "hub"}, "Did you mean 'hubs'"), ({"events": 0}, "--events"), ({"nodes": 1}, "--nodes")],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        generate_graph(**arguments)


@pytest.mark.parametrize("name", samples())
def test_sample_is_what_its_generator_makes(name):
    catalogue = tomllib.loads((find_shipped("sample_graphs") / "catalogue.toml").read_text())
    graph, sample = load_graph(name), samples()[name]
    assert_same(graph, generate_graph(**catalogue["samples"][name]["generator"]))
    assert (graph.name, graph.nodes, graph.warnings) == (name, sample.nodes, ())
    assert graph.edge_features.shape == (sample.events, sample.edge_features)
    assert sample.path.stat().st_size < 400_000


def test_communities_is_the_default_sample():
    assert next(iter(samples())) == "communities"
