import gzip
import json

import numpy as np
import pytest

from engine.errors import InputError
from engine.graphs.load import load_graph

FIXED = {"edges": [[0, 1], [2, 0]], "FX": [[1, 2, 3], [4, 5, 6]]}


@pytest.fixture
def read_json(tmp_path):
    def load(document, **options):
        path = tmp_path / "graph.json.gz"
        text = document if isinstance(document, str) else json.dumps(document)
        path.write_bytes(gzip.compress(text.encode()))
        return load_graph(path, **options)

    return load


def edges_in(graph, snapshot):
    return np.stack([graph.src, graph.dst], axis=1)[graph.edges_of(snapshot)].tolist()


def test_a_fixed_graph_is_stored_once(read_json):
    graph = read_json({**FIXED, "weights": [0.5, 2], "node_ids": {"c": 2, "a": 0, "b": 1}, "note": ""})
    assert (graph.name, graph.symmetric, graph.bounds.tolist()) == ("graph", False, [[0, 2], [0, 2]])
    assert edges_in(graph, 1) == FIXED["edges"]
    assert graph.weights.tolist() == [0.5, 2]
    assert graph.node_ids.tolist() == ["a", "b", "c"]
    assert graph.signals.tolist() == [[[1], [2], [3]], [[4], [5], [6]]]
    assert graph.warnings == ("Ignored: the key(s) 'note'.",)


@pytest.mark.parametrize("mapped", [True, False])
def test_periods_sort_as_numbers_and_signals_stay_with_absent_nodes(read_json, mapped):
    # Node 0 never has an edge, node 13 comes after the last that does, and period 3 is empty.
    edges = {key: [] if key == "3" else [[int(key) + 1, 1]] for key in sorted(map(str, range(12)))}
    weights = {key: [int(key)] * len(pairs) for key, pairs in edges.items()}
    y = np.arange(12 * 14).reshape(12, 14).tolist()
    if mapped:
        graph = read_json({"edge_mapping": {"edge_index": edges, "edge_weight": weights}, "y": y})
    else:
        graph = read_json(
            {key: {"edges": edges[key], "weights": weights[key], "y": y[int(key)]} for key in edges}
        )
    assert [edges_in(graph, k) for k in range(12)] == [edges[str(k)] for k in range(12)]
    assert graph.weights.tolist() == [0, 1, 2, *range(4, 12)]
    assert (graph.nodes, graph.signals[:, :, 0].tolist()) == (14, y)
    assert graph.warnings == ("1 of the 12 snapshots have no edges, and are kept.",)


def test_a_fixed_graph_may_have_its_signals_under_each_period(read_json):
    periods = {"1": {"y": [[5, 6], [7, 8]], "year": 2020}, "0": {"y": [[1, 2], [3, 4]], "year": 2020}}
    graph = read_json({"edges": [[0, 1]], "time_periods": 2, **periods})
    assert graph.signals.tolist() == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]


def test_without_signals_the_largest_id_does_not_size_the_graph(read_json):
    graph = read_json({"edge_mapping": {"edge_index": {"0": [[10**9, 5]], "1": [[5, 7]]}}})
    assert (graph.signals, graph.nodes, graph.node_ids[graph.src].tolist()) == (None, 3, [10**9, 5])


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ('{"edges": [[0, 1]', "not valid JSON, at line 1, column 18"),
        ('{"src": 1}\n{"src": 2}', "delimited text"),
        ('{"0": {}, "0": {}}', "'0' is given twice"),
        pytest.param("[" * 100_000, "too deeply", id="deep"),
        ([1, 2], "not an object"),
        ({"nodes": [], "links": []}, "lists no edges.*'links'"),
        ({"edges": [[0, 1]]}, "no signals"),
        ({**FIXED, "FX": [[1, 2, 3], [4, 5], [6, 7, 8]]}, r"FX\[1\] has 2 value.*FX\[0\] has 3"),
        ({**FIXED, "weights": [1, None]}, r"weights\[1\] is null"),
        ({**FIXED, "FX": [[1, 2, float("inf")]]}, "is Infinity"),
        ({**FIXED, "FX": [[1, 2, 1e39]]}, "float32"),
        ({**FIXED, "FX": [[1, 2, "3"]]}, "is the text '3'"),
        ({**FIXED, "FX": [1, 2, 3]}, r"\[periods, nodes\]"),
        ({**FIXED, "weights": [1, -2]}, r"weights\[1\] is -2"),
        ({**FIXED, "weights": [1]}, "there are 2 edges"),
        ({**FIXED, "edges": [[0, 1], [3, 0]]}, r"edges\[1\] names node 3.*0 to 2"),
        ({**FIXED, "edges": [[-1, 1]]}, "node -1"),
        ({**FIXED, "edges": [[0.5, 1]]}, r"node 0\.5"),
        ({**FIXED, "edges": [[0, 1, 2], [1, 2, 0]]}, r"\[source, destination\]"),
        ({**FIXED, "node_ids": {"a": 0, "b": 1}}, "names 2 nodes"),
        ({**FIXED, "node_ids": {"a": 0, "b": 1, "c": 1}}, "its own number"),
        ({**FIXED, "time_periods": 3}, "there are 2 periods"),
        ({"edge_mapping": {"edge_index": {"0": [], "2": []}}}, "Period 1 is missing"),
        ({"edge_mapping": {"edge_index": {"0": []}}, "y": [[1], [2]]}, "2 periods, but edges for 1"),
        ({"edges": [], "0": {"y": [1]}, "1": {}}, "Period 1 has no 'y'"),
        ({"edges": [], "0": {"y": [1]}, "1": {"y": [1, 2]}}, "Period 1's y has 2 value"),
    ],
)
def test_a_bad_file_names_its_fault(read_json, document, message):
    with pytest.raises(InputError, match=message):
        read_json(document)


def test_reading_options_are_refused(read_json):
    with pytest.raises(InputError, match="--rows applies only"):
        read_json(FIXED, rows=1)


@pytest.mark.parametrize(
    ("name", "counts"), [("chickenpox.json", (20, 102, 521)), ("england_covid.json", (129, 82_529, 61))]
)
def test_public_sequences(public_file, name, counts):
    graph = load_graph(public_file("snapshots", name))
    assert (graph.nodes, graph.edges, graph.snapshots, graph.warnings) == (*counts, ())


def test_england_is_in_the_order_of_its_days(public_file):
    path = public_file("snapshots", "england_covid.json")
    graph, raw = load_graph(path), json.loads(path.read_text())
    assert graph.signals[:, :, 0].tolist() == raw["y"]
    for day in range(61):
        assert edges_in(graph, day) == raw["edge_mapping"]["edge_index"][str(day)]
        assert np.allclose(graph.weights[graph.edges_of(day)], raw["edge_mapping"]["edge_weight"][str(day)])
