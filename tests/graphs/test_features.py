import numpy as np
import pandas as pd
import pytest

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.graphs.load import load_graph
from engine.graphs.stored import open_graph, store_graph

UNSORTED = "src,dst,time,label\n1,2,30,0\n2,3,10,1\n3,1,20,0\n"


def test_a_label_is_listed_and_ignored(read):
    graph = read(UNSORTED)
    assert graph.edge_features.shape == (3, 0)
    assert any("Ignored: column 'label'" in note for note in graph.notes)


def test_sort_is_stable_and_features_follow_their_events(read):
    times = np.random.default_rng(0).integers(0, 5, 100).tolist()
    text = "".join(f"a{row},b,{time},{row}\n" for row, time in enumerate(times))
    graph = read("Src,Dst,Time,Feature 0\n" + text)
    order = sorted(range(100), key=times.__getitem__)
    assert graph.edge_features[:, 0].tolist() == order
    assert graph.node_ids[graph.src].tolist() == [f"a{row}" for row in order]
    assert "sorted by time" in graph.warnings[0]


def test_jodie_values_beyond_its_header_are_features(read):
    header = "user_id,item_id,timestamp,state_label,comma_separated_list_of_features\n"
    features = np.arange(2 * 172).reshape(2, 172) / 4
    graph = read(header + "".join(f"0,0,{t}.0,1,{','.join(map(str, features[t]))}\n" for t in range(2)))
    np.testing.assert_array_equal(graph.edge_features, features.astype(np.float32), strict=True)
    assert graph.edge_features.flags.c_contiguous
    assert graph.nodes == 2


def test_chosen_features_are_standardised_on_the_training_split(read):
    text = "".join(f"1,2,{time},{10**10 + time},0.1\n" for time in reversed(range(100)))
    graph = read("src,dst,time,amount,fixed\n" + text, features="fixed,amount")
    training = np.arange(70)
    expected = (np.arange(100) - training.mean()) / training.std()
    np.testing.assert_allclose(graph.edge_features, np.column_stack([np.zeros(100), expected]), atol=1e-6)
    assert graph.feature_scales == (
        ("fixed", 0.1, 1),
        ("amount", 10**10 + 34.5, pytest.approx(training.std())),
    )
    assert load_graph(graph, rows=5).feature_scales == graph.feature_scales
    assert load_graph(graph, random_edge_features=2).feature_scales == ()


@pytest.mark.parametrize(("value", "cause"), [("nan", "finite"), ("x", "number"), ("1e60", "float32")])
def test_bad_feature_value(read, value, cause):
    with pytest.raises(InputError, match=f"line 3, column 'feature_0'.*{cause}"):
        read(f"src,dst,time,feature_0\n1,2,1,0\n1,2,2,{value}\n")


@pytest.mark.parametrize("padding", [[], [[0, 0]]])
def test_edge_feature_file_follows_the_sort_and_the_slice(read, tmp_path, padding):
    np.save(tmp_path / "e.npy", np.array([*padding, [1, 2], [3, 4], [5, 6]], np.float64))
    assert read(UNSORTED, edge_features=tmp_path / "e.npy").edge_features.tolist() == [[3, 4], [5, 6], [1, 2]]
    assert read(UNSORTED, edge_features=tmp_path / "e.npy", rows=2).edge_features.tolist() == [[3, 4], [1, 2]]


@pytest.mark.parametrize("matrix", [[0, 10, 20, 30], [10, 20, 30]])
def test_node_features_are_indexed_by_id(read, matrix):
    graph = read(UNSORTED, node_features=matrix)
    assert graph.node_features.tolist() == [[20], [30], [10]]
    assert not any("id 0" in warning for warning in graph.warnings)


def test_node_features_that_may_be_a_row_out_are_warned_of(read):
    assert "no node has the id 0" in read(UNSORTED, node_features=[10, 20, 30], rows=1).warnings[-1]


def test_rows_are_not_offered_as_a_remedy_where_every_row_must_be_counted(read):
    with pytest.raises(InputError, match=r"Mend or remove that line\.$"):
        read(UNSORTED + "1,2\n", edge_features=np.ones(4), rows=3)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (UNSORTED, {"edge_features": np.ones((4, 2))}, "4 rows, but the graph has 3"),
        (UNSORTED, {"edge_features": [1, np.nan, np.inf]}, "2 value.*first in row 1"),
        (UNSORTED, {"edge_features": [[1], [1, 2], [3]]}, "differ in length"),
        (UNSORTED, {"edge_features": ["a", "b", "c"]}, "matrix of numbers"),
        (UNSORTED, {"edge_features": "absent.npy"}, "absent.npy cannot be opened"),
        (UNSORTED, {"node_features": np.ones((2, 2))}, "2 rows and the ids reach 3"),
        (UNSORTED, {"node_features": np.ones((9, 2)), "bipartite": True}, "reuse ids"),
        ("a,b,1\nb,c,2\n", {"node_features": np.ones((3, 2))}, "whole numbers"),
    ],
)
def test_bad_matrix(read, text, options, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **options)


def test_pickled_features_are_refused(read, tmp_path):
    np.save(tmp_path / "e.npy", np.array([1.0, 2.0, 3.0], object), allow_pickle=True)
    with pytest.raises(InputError, match="pickles are never loaded"):
        read(UNSORTED, edge_features=tmp_path / "e.npy")


def test_random_features_are_seeded_and_normal(read):
    first, second = (read(UNSORTED, random_edge_features=2000).edge_features for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert (first.shape, first.dtype) == ((3, 2000), np.float32)
    assert abs(first.mean()) < 0.05 and abs(first.std() - 1) < 0.05


NAMED = "src,dst,time,feature_1,feature_0,amount\n0,1,1,5,6,7\n1,2,2,6,7,9\n"


@pytest.mark.parametrize(
    ("text", "options", "names"),
    [
        (NAMED, {}, ("feature_1", "feature_0")),
        (NAMED, {"features": "AMOUNT,3"}, ("amount", "feature_1")),
        (
            NAMED,
            {"features": "amount", "edge_features": pd.DataFrame({"fee": [1, 2]})},
            ("amount", "fee"),
        ),
        (NAMED, {"features": "amount", "edge_features": np.ones((2, 1))}, ()),
        (NAMED, {"edge_features": pd.DataFrame(np.ones((2, 2)))}, ()),
        (NAMED, {"random_edge_features": 2}, ()),
        ("0,1,1,5\n1,2,2,6\n", {"features": "3"}, ()),
    ],
)
def test_edge_features_have_names_where_the_source_names_them_all(read, text, options, names):
    assert read(text, **options).edge_feature_names == names


def test_feature_names_last_as_long_as_their_features(read, tmp_path):
    graph = read(NAMED, node_features=pd.DataFrame({"age": [1, 2, 3]}))
    store_graph(graph, tmp_path / "stored")
    for same in (graph, open_graph(tmp_path / "stored", EventGraph), load_graph(graph, rows=1)):
        assert (same.edge_feature_names, same.node_feature_names) == (("feature_1", "feature_0"), ("age",))
    other = load_graph(graph, random_edge_features=2, node_features=np.ones(3))
    assert other.edge_feature_names == other.node_feature_names == ()
