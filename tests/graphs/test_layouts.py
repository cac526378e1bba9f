"""The files of the field's collections and libraries load with no options."""

import io
import pickle

import numpy as np
import pytest

from engine.errors import InputError
from engine.graphs.load import load_graph
from tests.graphs.saving import EVENTS, GRAPH, fields, put, small_blocks, zipped

TWO_SPACES = load_graph((GRAPH.src, GRAPH.dst, GRAPH.times), bipartite=True)
MATRIX = np.arange(2.0 * len(EVENTS)).reshape(-1, 2) + 1


def listed(header, form, events=EVENTS):
    rows = (
        form.format(s=s, d=d, s1=s + 1, d1=d + 1, idx=row + 1, stars=row * 7 % 5 + 1, **fields(row, t))
        for row, (s, d, t) in enumerate(events)
    )
    return header + "\n".join(rows) + "\n"


def npy(matrix):
    np.save(buffer := io.BytesIO(), matrix)
    return buffer.getvalue()


ONE_SPACE = {
    "snap": ("# Directed graph\n# SRC\tDST\tUNIXTS\n", "{s}\t{d}\t{unix}"),
    "konect": ("% asym positive\n% 150 12 12\n", "{s1} {d1}  1\t{unix} "),
    "network repository": ("% sym unweighted\n", "{s1},{d1},{unix}"),
    "sociopatterns": ("", "{t}\t15{s:02}\t15{d:02}\t{odd}A\t2B"),
    "tgl": (",src,dst,time,int_roll,ext_roll\n", "{row},{s},{d},{t}.0,0,{odd}"),
    "tgb review": ("ts,source,target,weight\n", "{unix},A{s},A{d},{stars}.0"),
    "tgb coin": ("day,src,dst,weight\n", "{unix},0x{s:040x},0x{d:040x},{row}.5"),
    "tgb flight": ("timestamp,src,dst,callsign,typecode\n", "{unix},K{s},K{d},DAL{row},"),
    "tgb trade": ("year,nation,trading nation,weight\n", "{t},land {s},land {d},0.{stars}"),
    "numbered ends": ("node1,kind,node2,time\n", "{s},x,{d},{t}"),
    "followers": ("followee,via,follower,time\n", "{d},web,{s},{t}"),
}
RATINGS = {
    "movielens": ("userId,movieId,rating,timestamp\n", "{s},{d},{stars}.0,{unix}"),
    "movielens 1m": ("", "{s}::{d}::{stars}::{unix}"),
    "recbole": ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n", "{s}\t{d}\t{stars}\t{unix}"),
    "amazon": ("overall,asin,reviewerID,unixReviewTime\n", "{stars},{d},{s},{unix}"),
    "konect": ("% bip weighted\n", "{s1} {d1} {stars} {unix}"),
}


@pytest.mark.parametrize("name", ONE_SPACE)
def test_layout_with_one_kind_of_node(read, name):
    graph = read(listed(*ONE_SPACE[name]))
    assert (graph.fingerprint, graph.edge_features.shape[1]) == (GRAPH.fingerprint, 0)


@pytest.mark.parametrize("name", RATINGS)
def test_users_are_not_the_items_that_they_rate(read, name):
    graph = read(listed(*RATINGS[name]))
    assert (graph.fingerprint, graph.edge_features.shape[1], graph.warnings) == (
        TWO_SPACES.fingerprint,
        0,
        (),
    )


def test_ratings_without_a_header_are_asked_about(read):
    text = listed("", "{s}\t{d}\t{stars}\t{unix}")
    with pytest.raises(InputError, match="--bipartite"):
        read(text)
    assert read(text, bipartite=True).fingerprint == TWO_SPACES.fingerprint


def test_contacts_between_two_groups_start_with_the_time(read):
    graph = read("140 1 7\n160 2 8\n160 1 8\n500 2 7\n")
    assert (graph.times.tolist(), graph.nodes) == ([140, 160, 160, 500], 4)


def test_network_repository_matrix_in_its_zip(tmp_path):
    matrix = "%MatrixMarket matrix coordinate pattern symmetric \n3 3 2\n2 1\n3 1\n"
    graph = load_graph(put(tmp_path, {"a.zip": zipped({"soc.mtx": matrix, "readme.html": "<p>"})}))
    assert (graph.name, graph.nodes, graph.edges, graph.symmetric) == ("soc", 3, 2, True)


DYGLIB = {
    "g/g.csv": "the file from before preprocessing",
    "g/ml_g.csv": listed(",u,i,ts,label,idx\n", "{row},{s1},{d1},{t}.0,0.0,{idx}"),
    "g/ml_g.npy": npy(np.vstack([[0, 0], MATRIX])),
    "g/ml_g_node.npy": npy(np.arange(13) * 10),
}


@pytest.mark.parametrize("given", ["g/ml_g.csv", "g", "g.zip"])
def test_dyglib_features_are_found_beside_the_file(tmp_path, given):
    put(tmp_path, {**DYGLIB, "g.zip": zipped(DYGLIB)})
    with small_blocks(1000):
        graph = load_graph(tmp_path / given)
    assert (graph.name, graph.fingerprint) == ("ml_g", GRAPH.fingerprint)
    np.testing.assert_array_equal(graph.edge_features, MATRIX)
    np.testing.assert_array_equal(graph.node_features[:, 0], graph.node_ids * 10)
    assert "'ml_g.npy'" in " ".join(graph.notes)


def test_dyglib_features_follow_idx_and_give_way_to_options(tmp_path):
    filtered = ",u,i,ts,label,idx\n0,1,2,9,0,7\n1,2,3,5,0,3\n"
    path = put(tmp_path, {**DYGLIB, "g/ml_g.csv": filtered, "g/ml_g_node.npy": npy(np.zeros((4, 172)))})
    graph = load_graph(path)
    assert (graph.edge_features.tolist(), graph.node_features.shape) == (MATRIX[[2, 6]].tolist(), (3, 0))
    assert load_graph(path, features="label").edge_features.shape == (2, 1)
    assert load_graph(path, random_edge_features=0).edge_features.shape == (2, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(MATRIX), "line 151, column 'idx' holds '150'.*ml_g.npy.*rows 0 to 149"),
        (npy(np.full((151, 2), np.inf)), "ml_g.npy.* 300 value.* infinite"),
        (npy(MATRIX.astype(object)), "ml_g.npy.*pickles are never loaded"),
    ],
    ids=["short", "infinite", "pickled"],
)
def test_bad_features_beside_the_file(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_graph(put(tmp_path, {**DYGLIB, "g/ml_g.npy": content}))


def test_a_matrix_beside_any_other_layout_is_left_alone(tmp_path):
    path = put(tmp_path, {"g.csv": listed("src,dst,time\n", "{s},{d},{t}"), "g.npy": npy(MATRIX)})
    assert load_graph(path).edge_features.shape[1] == 0


def test_tgl_tensors_are_read_without_unpickling(tmp_path):
    import torch

    path = put(tmp_path, {"edges.csv": listed(*ONE_SPACE["tgl"])})
    torch.save(torch.arange(12) % 2 == 0, tmp_path / "node_features.pt")
    wide = torch.tensor(np.hstack([MATRIX * 0, MATRIX]))
    for tensor in (wide[:, 2:], torch.tensor(MATRIX.T.copy()).half().T):
        torch.save(tensor, tmp_path / "edge_features.pt")
        graph = load_graph(path)
        np.testing.assert_array_equal(graph.edge_features, MATRIX)
    np.testing.assert_array_equal(graph.node_features[:, 0], graph.node_ids % 2 == 0)

    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    for content in (zipped({"a/data.pkl": pickle.dumps(Touch(), 2), "a/data/0": ""}), pickle.dumps(Touch())):
        (tmp_path / "edge_features.pt").write_bytes(content)
        with pytest.raises(InputError, match="pickles are never loaded"):
            load_graph(path)
    assert not (tmp_path / "unpickled").exists()
