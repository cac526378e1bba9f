import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from engine.errors import InputError
from engine.graphs import load
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.datasets.generate import generate_graph
from engine.graphs.load import load_graph

GRAPH = generate_graph(events=200, nodes=20, edge_features=3)
FRAME = pd.DataFrame({"src": GRAPH.src, "dst": GRAPH.dst, "time": GRAPH.times})
DATED = FRAME.assign(time=pd.to_datetime(FRAME.time, unit="s", utc=True))
SOURCES = {
    "frame": FRAME,
    "reordered": FRAME[["time", "dst", "src"]].assign(tags=[["a"]] * 200),
    "unnamed": pd.DataFrame(FRAME.to_numpy()),
    "dates": DATED,
    "date index": DATED.set_index("time"),
    "durations": FRAME.assign(time=pd.to_timedelta(FRAME.time, unit="s")),
    "categories": FRAME.astype({"src": "category", "dst": str}),
    "floats": FRAME.astype(float),
    "arrays": (GRAPH.src, GRAPH.dst, GRAPH.times),
    "series": (FRAME.src, FRAME.dst, DATED.time),
    "huge ids": (*([2**70 + int(node) for node in end] for end in (GRAPH.src, GRAPH.dst)), GRAPH.times),
    "arrow": pa.table(DATED),
    "dict": {"time": GRAPH.times, "to": GRAPH.dst.tolist(), "from": GRAPH.src},
    "matrix": FRAME.to_numpy(),
    "records": FRAME[["time", "dst", "src"]].to_records(index=False),
    "strided": tuple(FRAME.to_numpy().copy(order="C").T),
}


@pytest.mark.parametrize("name", SOURCES)
def test_objects_give_the_same_graph(name):
    assert load_graph(SOURCES[name]).fingerprint == GRAPH.fingerprint


def test_temporal_data_keeps_its_messages():
    import torch
    from torch_geometric.data import TemporalData

    src, dst, t, msg = map(torch.tensor, (GRAPH.src, GRAPH.dst, GRAPH.times, GRAPH.edge_features))
    graph = load_graph(TemporalData(src=src, dst=dst, t=t, msg=msg.requires_grad_()))
    assert graph.fingerprint == GRAPH.fingerprint
    np.testing.assert_array_equal(graph.edge_features, GRAPH.edge_features)
    assert load_graph(TemporalData(src=src, dst=dst, t=t)).edge_features.shape == (200, 0)


def test_data_is_events_if_its_edges_have_times():
    import torch
    from torch_geometric.data import Data, HeteroData

    ends, x = torch.tensor(np.stack([GRAPH.src, GRAPH.dst])), torch.arange(25.0)[:, None]
    graph = load_graph(Data(x, ends, torch.tensor(GRAPH.edge_features), time=torch.tensor(GRAPH.times)))
    assert (graph.fingerprint, graph.node_features.ravel().tolist()) == (GRAPH.fingerprint, [*range(20)])
    np.testing.assert_array_equal(graph.edge_features, GRAPH.edge_features)
    static = load_graph(Data(x, ends, y=torch.arange(25)))
    assert (static.nodes, static.labels[-1], static.edge_index().tolist()) == (25, 24, ends.tolist())
    for bad, cause in [(Data(x, ends, time=x), "25 values for 200"), (HeteroData(), "to_homogeneous")]:
        with pytest.raises(InputError, match=cause):
            load_graph(bad)


def test_a_public_graph_loads_by_name_with_its_credit(tmp_path, monkeypatch):
    known = dataclasses.replace(public_graph("bitcoin-otc"), nodes=2, events=2)
    monkeypatch.setenv("DGNN_HOME", str(tmp_path))
    monkeypatch.setattr(load, "public_graph", {known.name: known}.get)
    known.path().write_text("1,2,-1,1289241911.5\n2,1,4,1289241912.5\n")
    graph = load_graph(known.name, rows=1)
    assert (graph.name, graph.events, graph.notes[0]) == (known.name, 1, f"Credit: {known.credit}.")
    with pytest.raises(InputError, match=f"The public graphs are: .*{known.name}"):
        load_graph("absent")


def test_float32_unix_times_are_warned_of():
    graph = load_graph((GRAPH.src, GRAPH.dst, (GRAPH.times + 1.7e9).astype(np.float32)))
    assert "float32" in graph.warnings[0]


def test_a_graph_is_returned_as_it_is():
    assert load_graph(GRAPH) is GRAPH


def test_options_apply_to_a_graph():
    arrays = (GRAPH.src + 5, GRAPH.dst + 5, GRAPH.times)
    whole = load_graph(arrays, edge_features=GRAPH.edge_features, node_features=np.arange(25))
    part = load_graph(whole, rows=5, bipartite=True)
    assert (part.events, part.bipartite) == (5, True)
    np.testing.assert_array_equal(part.edge_features, GRAPH.edge_features[:5])
    np.testing.assert_array_equal(part.node_ids[part.dst], arrays[1][:5])
    np.testing.assert_array_equal(part.node_features[:, 0], part.node_ids)
    assert load_graph(whole, random_edge_features=7).edge_features.shape == (200, 7)
    with pytest.raises(InputError, match="already read"):
        load_graph(whole, columns="time=0")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("comunities", "Did you mean 'communities'"),
        (".", "is a folder"),
        (42, "Give a path"),
        (FRAME.to_numpy().T, "a row for each event"),
        (FRAME[:0], "no events"),
        (FRAME.assign(time=FRAME.time.where(FRAME.index != 3)), "row 3, column 'time' holds nothing"),
        (([1, 2], [2, 3]), "three"),
        (([1, 2], [2, 3], [1]), "shapes"),
        (([1, None], [2, 3], [1, 2]), "row 1, column 'src'"),
        ((np.float32([2**25, 1]), [2, 3], [1, 2]), "not an exact id"),
    ],
)
def test_bad_source(source, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(source)


def test_a_file_comes_before_a_sample_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hubs").write_text("1 2 3\n1 2 4\n")
    assert load_graph("hubs").events == 2
