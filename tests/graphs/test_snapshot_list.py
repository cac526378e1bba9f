import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.load import load_graph

ROWS = "c,a,2,0.5\na,b,1,1\nb,c,2,3\nd,a,1,0\n"
TEXT = "src,dst,snapshot,weight\n" + ROWS


def listed(graph):
    edges = [
        f"{src}{dst}" for src, dst in zip(graph.node_ids[graph.src], graph.node_ids[graph.dst], strict=True)
    ]
    return [edges[graph.edges_of(k)] for k in range(graph.snapshots)]


def labelled(labels):
    """A file whose edge i has label i, with its rows reversed."""
    return "src,dst,snapshot\n" + "".join(f"{i},{i},{label}\n" for i, label in [*enumerate(labels)][::-1])


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("src,dst,snapshot,weight\n", None),
        ("Source,Target,Snapshot ID,edge_weight\n", None),
        ("node1,node2,period,w\n", None),
        ("from,to,time,amount\n", "snapshot=time,weight=amount"),
        ("", "snapshot=2,weight=3"),
    ],
)
def test_rows_are_sorted_stably_with_their_weights(read, header, columns):
    graph = read(header + ROWS, columns=columns)
    assert listed(graph) == [["ab", "da"], ["ca", "bc"]]
    assert (graph.weights.tolist(), graph.symmetric, graph.warnings) == ([1, 0, 0.5, 3], True, ())


def test_a_dataframe_reads_like_its_file(read):
    frame = pd.DataFrame(
        {"snapshot": [2.0, 1, 2, 1], "dst": [1, 2, 3, 1], "src": [3, 1, 2, 4], "weight": [0.5, 1, 3, 0]}
    )
    assert load_graph(frame).fingerprint == read(TEXT).fingerprint


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 0, 1],
        [9, 10, 11],
        [1990, 1995, 2000],
        [202311, 202312, 202401],
        [0.5, 2, 10.25],
        ["week2", "Week 9", "week10"],
        ["2023-9", "2023-10", "2024-1"],
        ["Q3 2020", "Q4 2020", "Q1 2021"],
        ["Sept 2020", "December 2020", "Apr 2021"],
        ["2023-12-31", "2024-01-02", "2024-03-01"],
        ["31/12/2023", "02/01/2024", "01/03/2024"],
    ],
)
def test_labels_take_their_natural_order(read, labels):
    graph = read(labelled(labels))
    assert (listed(graph), graph.warnings) == ([["00"], ["11"], ["22"]], ())


def test_a_skipped_number_is_an_empty_snapshot(read):
    graph = read(labelled([3, 4, 7]))
    assert listed(graph) == [["00"], ["11"], [], [], ["22"]]
    assert "2 label(s), such as '5'" in graph.warnings[0]


@pytest.mark.parametrize("header", ["", "one,other,week\n"])
def test_a_first_row_of_names_is_not_lost_as_a_header(read, header):
    assert listed(read(header + "a,b,week1\nb,c,week2\n", columns="snapshot=2")) == [["ab"], ["bc"]]


def test_a_time_column_comes_before_a_snapshot_column(read):
    text = "src,dst,snapshot,time\n1,2,0,15\n2,3,1,20\n"
    assert isinstance(read(text), EventGraph)
    assert "--columns snapshot=2" in read(text).warnings[0]
    assert read(text, columns="snapshot=2").snapshots == 2


def test_a_label_does_not_become_a_weight(read):
    graph = read("src,dst,snapshot,label\n1,2,0,1\n2,3,1,0\n")
    assert graph.weights is None
    assert "Ignored: column 'label'" in " ".join(graph.notes)


def test_options_for_rows_and_nodes_apply(read):
    text = "src,dst,snapshot\n2,0,1\n1,2,0\n0,1,2\n"
    graph = read(text, rows=2, node_features=np.array([10, 11, 12]))
    assert (listed(graph), graph.node_features.ravel().tolist()) == ([["12"], ["20"]], [11, 12, 10])
    assert read(text, bipartite=True).nodes == read(text.replace("src,dst", "user,item")).nodes == 6


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TEXT + "a,b,2,-1\n", {}, "line 6.*cannot be negative"),
        (TEXT + "a,b,2,nan\n", {}, "line 6.*not a finite number"),
        (TEXT + "a,b,,1\n", {}, "line 6.*where a snapshot should be"),
        (TEXT + "a,b,two,1\n", {}, "line 6.*where a number should be"),
        (labelled(["week1", "NA"]), {}, "line 2.*where a snapshot should be"),
        ("src,dst,snapshot,period\n1,2,3,4\n", {}, "--columns snapshot="),
        ("src,snapshot\n1,2\n", {}, "the source and the destination"),
        (TEXT, {"features": "weight"}, "no features"),
        (TEXT, {"random_edge_features": 2}, "no features"),
        (TEXT, {"columns": "snapshot=2,weight=2"}, "two roles"),
        (TEXT, {"columns": "snapshot=2,time=3"}, "Give one"),
        (TEXT, {"columns": "time=2,weight=3"}, "Only snapshots and static graphs have weights"),
    ],
)
def test_bad_rows_and_options_are_refused(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)
