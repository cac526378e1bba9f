"""What the Graphs page says of a graph before any training."""

import numpy as np
import pytest

from engine.analysis.graph import estimate
from engine.analysis.graph.activity import activity
from engine.analysis.graph.estimate import DEPTHS, batch_redundancies, even_sample, snapshot_overlaps
from engine.analysis.graph.graph_facts import event_facts, graph_degrees
from engine.graphs.load import load_graph
from engine.graphs.snapshots import SnapshotSequence, consecutive_bounds
from engine.graphs.static import StaticGraph, no_features
from engine.report.figures.graphs import activity_figure, snapshot_size_figure
from tests.training.helpers import random_graph, trainer_for


def events_at(times):
    return load_graph((np.arange(len(times)), np.arange(len(times)) + 1, np.array(times)))


def tails(graph):
    return {name: dict(tail.to_numpy().tolist()) for name, tail in graph_degrees(graph).tails.items()}


@pytest.mark.parametrize("depth", DEPTHS)
def test_the_counts_are_those_of_a_real_training_run(depth):
    graph = random_graph(events=600)
    trainer = trainer_for(graph, strategy="lookahead", depth=depth, batch_size=32, kernels="reference")
    traffic = trainer.train(trainer.dataset.train, epoch=0).traffic
    (count,) = batch_redundancies(graph, [32])
    assert count.sampled == count.batches
    assert traffic.rows_forwarded > 0
    assert (count.requested, count.unique, count.forwarded[depth]) == (
        traffic.rows_requested,
        traffic.rows_updated,
        traffic.rows_forwarded,
    )


def test_a_bounded_sample_comes_near_the_whole_count(monkeypatch):
    graph = load_graph("communities")
    (whole,) = batch_redundancies(graph, [100])
    monkeypatch.setattr(estimate, "SAMPLED_EVENTS", 3000)
    (sample,) = batch_redundancies(graph, [100])
    assert (sample.sampled, sample.batches) == (30, whole.sampled)
    assert sample.requested < whole.requested / 5
    assert sample.requests_a_row == pytest.approx(whole.requests_a_row, rel=0.05)
    assert sample.forwarded_share(4) == pytest.approx(whole.forwarded_share(4), rel=0.1)
    assert (even_sample(100, 4), even_sample(3, 8)) == ([12, 37, 62, 87], [0, 1, 2])


def test_batches_larger_than_the_training_events_are_left_out():
    assert [count.batch_size for count in batch_redundancies(random_graph(events=600))] == [100, 200]
    assert [count.batch_size for count in batch_redundancies(events_at([5]))] == [1]


def test_repeats_ties_memory_and_degrees_of_a_graph_small_enough_to_count():
    src, dst, times = [0, 0, 1, 0, 2], [1, 1, 0, 1, 2], [1, 2, 2, 2, 3]
    graph = load_graph(tuple(map(np.array, (src, dst, times))), random_edge_features=3)
    assert event_facts(graph) == (2 / 5, 3 / 5, 3 * 200 * 4, 5 * 3 * 4)
    assert tails(graph) == {"nodes": {1: 3, 2: 2, 4: 2}}


def test_degrees_go_by_direction_unless_the_graph_is_symmetric():
    src, dst = np.array([[0, 0, 0, 1], [1, 2, 3, 0]], np.int32)
    directed, symmetric = (StaticGraph("star", src, dst, 5, no_features(5), both) for both in (False, True))
    assert tails(directed) == {"edges out": {1: 2, 2: 1, 3: 1}, "edges in": {1: 4}}
    assert tails(symmetric) == {"nodes": {1: 4, 2: 1, 3: 1}}
    assert graph_degrees(directed).unconnected == 1


@pytest.mark.parametrize("ticks", [1, 10**3, 10**9])
def test_unix_times_in_any_unit_become_dates(ticks):
    noon = 1_700_049_600
    found = activity(events_at([(noon + day * 86_400) * ticks for day in (0, 0, 1, 100)]))
    assert (found.width, found.span) == ("1 day", "100 days")
    assert found.middles[0] == np.datetime64("2023-11-15T12:00")
    assert found.events.tolist() == [2, 1, *[0] * 98, 1]
    assert activity_figure(found).layout.xaxis.title.text == "Date (UTC)"


@pytest.mark.parametrize(
    ("times", "width", "counts"),
    [
        (range(300), "5 units", [5] * 60),
        ([7, 7, 7], "1 unit", [3]),
        ([-0.5, 0.0, 0.499], "0.01 units", [1, *[0] * 49, 1, *[0] * 48, 1]),
    ],
)
def test_other_times_keep_their_units_and_every_event_is_in_a_bar(times, width, counts):
    found = activity(events_at(times))
    assert (found.reading, found.width, found.events.tolist()) == (None, width, counts)
    assert sum(sum(bars.y) for bars in activity_figure(found).data) == len(times)


def test_overlap_is_the_share_of_edges_that_the_snapshot_before_has():
    src, dst = np.array([[0, 1, 1, 0, 2, 3, 0], [1, 2, 2, 3, 3, 0, 1]], np.int32)
    bounds = consecutive_bounds(np.array([2, 4, 1]))
    sequence = SnapshotSequence(
        name="", src=src, dst=dst, bounds=bounds, nodes=4, symmetric=False, node_features=no_features(4)
    )
    assert snapshot_overlaps(sequence) == {1: 0.25, 2: 0}


def test_a_long_sequence_is_drawn_as_means_and_says_so():
    figure = snapshot_size_figure(np.tile([10, 20, 60], 2000))
    assert set(figure.data[0].y) == {30}
    assert "mean of 3" in figure.layout.yaxis.title.text
