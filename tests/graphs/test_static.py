import gzip
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import engine
from engine.errors import InputError
from engine.graphs.load import load_graph
from engine.graphs.load_static import load_static_graph
from engine.graphs.static import StaticGraph
from tests.support import dgnn

BANNER = "%%MatrixMarket matrix coordinate "
TU = {"A": "1, 2\n2, 1\n4, 5\n", "graph_indicator": "1\n1\n1\n2\n2\n"}
WEIGHTED = "".join(f"{i % 7} {i % 5} {i * i % 3}\n" for i in range(60))


def pairs(graph, **options):
    return [tuple(edge) for edge in graph.edge_index(**options).T.tolist()]


def saved(path, text):
    path.write_text(text)
    return path


def tu_folder(folder, **files):
    for part, text in {**TU, **files}.items():
        if text is not None:
            (folder / f"toy_{part}.txt").write_text(text)
    return folder


def csr_parts(prefix, dense):
    matrix = scipy.sparse.csr_array(np.array(dense))
    return {f"{prefix}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


@pytest.mark.parametrize(
    "text",
    [
        "30 10\n10 20\n30 10\n",
        "30,10,\n10,20,\n30,10,\n",
        "# FromNodeId\tToNodeId\n30\t10\n10\t20\n30\t10\n",
        "target,source\n10,30\n20,10\n10,30\n",
        "left,right\n30,10\n10,20\n30,10\n",
        ",a,b\n0,30,10\n1,10,20\n2,30,10\n",
        "weight,src,dst\n0.5,30,10\n2,10,20\n1,30,10\n",
        "cy al\nal bo\ncy al\n",
        "from,to\ncy,al\nal,bo\ncy,al\n",
    ],
)
def test_an_edge_list_is_the_same_however_it_is_spelt(read, text):
    graph = read(text)
    assert isinstance(graph, StaticGraph)
    assert (graph.nodes, pairs(graph)) == (3, [(2, 0), (0, 1), (2, 0)])
    assert graph.fingerprint == read("1 2\n2 3\n1 2\n").fingerprint != read("1 2\n3 2\n1 2\n").fingerprint


def test_undirected_gives_each_direction_once(read):
    assert pairs(read("0 1\n1 0\n0 1\n2 2\n2 0\n"), undirected=True) == [
        (0, 1),
        (0, 2),
        (1, 0),
        (2, 0),
        (2, 2),
    ]
    assert pairs(read("% sym unweighted\n1 2\n")) == [(0, 1), (1, 0)]


def test_reading_options_apply_to_an_edge_list(read):
    graph = read("a,b\n1,2\n2,0\n5,5\n", columns="src=b", rows=2, node_features=np.array([7, 8, 9]))
    assert pairs(graph) == [(2, 1), (0, 2)]
    assert graph.node_features.tolist() == [[7], [8], [9]]
    assert (
        pairs(read("user,item\n1,1\n2,1\n")) == pairs(read("1,1\n2,1\n", bipartite=True)) == [(0, 2), (1, 2)]
    )
    assert pairs(load_graph(pd.DataFrame({"src": [5], "dst": [3]}))) == [(1, 0)]
    with pytest.raises(InputError, match="holds no edge features"):
        read("1 2\n", random_edge_features=3)
    with pytest.raises(InputError, match="--rows applies only to lists"):
        load_graph("even-degrees", rows=5)


@pytest.mark.parametrize("text", [WEIGHTED, "src dst round\n" + WEIGHTED])
def test_a_column_that_might_be_the_time_is_dropped_only_where_times_are_not_wanted(tmp_path, text):
    path = saved(tmp_path / "edges.txt", text)
    with pytest.raises(InputError, match="no time column"):
        load_graph(path)
    graph = load_static_graph(path)
    assert (graph.nodes, graph.edges) == (7, 60)
    assert "Ignored: column" in graph.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("src,dst,start_time,end_time\n1,2,3,4\n2,3,5,6\n", "could be any of"),
        ("1,2020-01-01\n2,2020-01-02\n", "an end is missing"),
        ("1\n2\n", "an end is missing"),
    ],
)
def test_an_unclear_file_never_becomes_static(tmp_path, text, cause):
    for load in (load_graph, load_static_graph):
        with pytest.raises(InputError, match=cause):
            load(saved(tmp_path / "edges.csv", text))


def test_events_become_edges():
    events, graph = load_graph("hubs"), load_static_graph("hubs")
    assert graph.nodes == events.nodes
    np.testing.assert_array_equal(graph.edge_index(), [events.src, events.dst])


def test_matrix_market(tmp_path):
    path = tmp_path / "m.mtx.gz"
    path.write_bytes(gzip.compress(f"{BANNER}pattern symmetric\n% note\n4 4 2\n2 1\n3 3\n".encode()))
    graph = load_graph(path)
    assert (graph.name, graph.nodes, graph.edges, pairs(graph)) == ("m", 4, 2, [(0, 1), (1, 0), (2, 2)])

    graph = load_graph(saved(tmp_path / "m.mtx", BANNER + "real general\n2 3 2\n1 3 0.5\n2 1 2"))
    assert (graph.nodes, graph.bipartite, pairs(graph)) == (5, True, [(0, 4), (1, 2)])
    assert "values are ignored" in graph.warnings[0]

    empty = load_graph(saved(tmp_path / "m.mtx", BANNER + "pattern symmetric\n3 3 0\n"))
    assert (empty.nodes, empty.edge_index().shape) == (3, (2, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n", "not a valid Matrix Market"),
        (BANNER + "pattern general\n2 2 1\n3 1\n", "Line 3"),
        (BANNER + "pattern general\n2 2 3\n1 1\n", "Truncated"),
        (BANNER + "pattern symmetric\n2 3 1\n1 1\n", "must be square"),
        (BANNER + f"pattern general\n{2**31} {2**31} 1\n1 1\n", "at most"),
    ],
)
def test_bad_matrix_market(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(saved(tmp_path / "m.mtx", text))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipy_npz(tmp_path, layout):
    matrix = scipy.sparse.coo_array(([1, 1], ([0, 2], [1, 1])), shape=(4, 4))
    scipy.sparse.save_npz(tmp_path / "m.npz", matrix.asformat(layout))
    graph = load_graph(tmp_path / "m.npz")
    assert (graph.nodes, pairs(graph)) == (4, [(0, 1), (2, 1)])


def test_npz_with_features_and_labels(tmp_path):
    arrays = {**csr_parts("adj", [[0, 1], [0, 0]]), **csr_parts("attr", [[0, 2, 0], [3, 0, 0]])}
    np.savez(tmp_path / "m.npz", **arrays, labels=[1, 0], unread=np.array([{}]))
    graph = load_graph(tmp_path / "m.npz")
    assert pairs(graph) == [(0, 1)]
    assert (graph.node_features.tolist(), graph.labels.tolist()) == ([[0, 2, 0], [3, 0, 0]], [1, 0])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": np.array([{}, {}])}, "pickle"),
        ({"adj_indices": [7]}, "indices must be < 2"),
        ({"attr_matrix": np.ones((3, 1))}, "2 nodes, but its features"),
        ({"adj_shape": None}, "adj_shape"),
        ({"adj_indptr": None}, "no sparse matrix"),
    ],
)
def test_bad_npz(tmp_path, changes, cause):
    arrays = {**csr_parts("adj", [[0, 1], [0, 0]]), **changes}
    np.savez(tmp_path / "m.npz", **{name: value for name, value in arrays.items() if value is not None})
    with pytest.raises(InputError, match=cause):
        load_graph(tmp_path / "m.npz")


def test_text_named_npz_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a whole"):
        load_graph(saved(tmp_path / "m.npz", "1 2\n"))


def test_tu_folder_keeps_isolated_nodes(tmp_path):
    graph = load_graph(tu_folder(tmp_path, node_labels="0\n1\n0\n2\n2\n", node_attributes="0.5, 1\n" * 5))
    assert (graph.name, graph.nodes, pairs(graph)) == ("toy", 5, [(0, 1), (1, 0), (3, 4)])
    assert (graph.graph_of_node.tolist(), graph.labels.tolist()) == ([0, 0, 0, 1, 1], [0, 1, 0, 2, 2])
    assert graph.node_features.tolist() == [[0.5, 1]] * 5


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"graph_indicator": None}, "lacks toy_graph_indicator"),
        ({"A": "1, 2\n0, 1\n"}, "Line 2 of toy_A.txt names a node outside"),
        ({"A": "3, 4\n"}, "joins two different graphs"),
        ({"A": "1, x\n"}, "toy_A.txt must hold numbers"),
        ({"node_labels": "1\n"}, "1 lines, but there are 5 nodes"),
    ],
)
def test_bad_tu_folder(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(tu_folder(tmp_path, **files))


def test_inspect_describes_a_static_graph(tmp_path):
    facts = json.loads(dgnn("inspect", tu_folder(tmp_path), "--json").stdout)
    expected = {"kind": "static", "nodes": 5, "edges": 3, "edge_features": 0, "graphs": 2, "bipartite": False}
    assert expected.items() <= facts.items()
    assert "a batch of 48 graphs" in dgnn("inspect", "small-graphs").stdout


@pytest.mark.parametrize("action", ["train", "compare"])
def test_training_refuses_a_static_graph(tmp_path, action):
    with pytest.raises(InputError, match="edges is a static graph"):
        getattr(engine, action)(saved(tmp_path / "edges.txt", "1 2\n2 3\n"))


@pytest.mark.real_graphs
@pytest.mark.parametrize(
    ("name", "nodes", "listed", "undirected"),
    [
        ("cora.npz", 2_708, 5_429, 10_556),
        ("cora.cites", 2_708, 5_429, 10_556),
        ("pubmed.cites", 19_717, 44_338, 88_651),
        ("git_edges.csv", 37_700, 289_003, 578_006),
        ("chesapeake.mtx", 39, 170, 340),
        ("MUTAG", 3_371, 7_442, 7_442),
    ],
)
def test_public_graphs(public_file, name, nodes, listed, undirected):
    graph = load_graph(public_file("static", name))
    assert (graph.nodes, graph.edges, graph.edge_index(undirected=True).shape[1]) == (
        nodes,
        listed,
        undirected,
    )
    assert not graph.warnings
