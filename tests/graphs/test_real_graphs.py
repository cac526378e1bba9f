import gzip

import numpy as np
import pytest

from engine.graphs.load import load_graph

pytestmark = pytest.mark.real_graphs


@pytest.mark.parametrize(
    ("file", "nodes", "events", "bipartite"),
    [
        ("CollegeMsg.txt.gz", 1_899, 59_835, False),
        ("ml_uci.csv", 1_899, 59_835, False),
        ("out.opsahl-ucsocial", 1_899, 59_835, False),
        ("OCnodeslinks_chars.txt", 1_899, 61_734, False),
        ("wikipedia.csv", 9_227, 157_474, True),
        ("ml_enron.csv", 184, 125_235, False),
        ("email-Eu-core-temporal.txt.gz", 986, 332_334, False),
        ("soc-sign-bitcoinotc.csv.gz", 5_881, 35_592, False),
    ],
)
def test_loads_with_no_options(real_graph, file, nodes, events, bipartite):
    graph = load_graph(real_graph(file))
    assert (graph.nodes, graph.events, graph.bipartite) == (nodes, events, bipartite)
    assert graph.edge_features.shape == (events, 0)
    assert graph.elapsed()[-1] > 28 * 86_400  # no weight spans a month of seconds
    assert bool(graph.warnings) == file.startswith("email")


def test_three_spellings_of_college_messages_share_a_fingerprint(real_graph):
    files = ("CollegeMsg.txt.gz", "ml_uci.csv", "out.opsahl-ucsocial")
    assert len({load_graph(real_graph(file)).fingerprint for file in files}) == 1


def test_unsorted_emails_are_sorted_stably_with_their_features(real_graph):
    path = real_graph("email-Eu-core-temporal.txt.gz")
    rows = np.array(gzip.decompress(path.read_bytes()).split(), np.int64).reshape(-1, 3)
    order = sorted(range(len(rows)), key=rows[:, 2].tolist().__getitem__)
    graph = load_graph(path, edge_features=np.arange(len(rows)))
    assert graph.edge_features[:, 0].tolist() == order
    read = np.column_stack([graph.node_ids[graph.src], graph.node_ids[graph.dst], graph.times])
    np.testing.assert_array_equal(read, rows[order])
