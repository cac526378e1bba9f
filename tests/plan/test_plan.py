import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.config import RunConfig
from engine.graphs.datasets.generate import generate_graph
from engine.graphs.load import load_graph
from engine.plan.buffer import NONE
from engine.plan.planner import Needs, Planner, capacity
from engine.plan.random import draw_dropout_mask, negative_choice
from engine.strategies.named import named_strategy
from engine.training.events.dataset import Dataset


def plans(graph, batch_size, strategy="lookahead", depth=2, threads=1):
    """Yield each batch's events and plan."""
    dataset, strategy, config = (
        Dataset(graph),
        named_strategy(strategy, depth),
        RunConfig(batch_size=batch_size),
    )
    planner = Planner(
        dataset.history, config, strategy, Needs(10, None, True, dataset.spares(config)), threads
    )
    layout, size = planner.layout, planner.batch_size
    buffer = layout.view(np.full(layout.words, -7, np.int32), np.float32)
    batches = range(-(-graph.events // size))
    planner.begin(range(graph.events), 0, dataset.negatives.of(0))
    for first in batches[:: layout.batches]:
        shapes = planner.fill(buffer, batches[first : first + layout.batches], padded=False)
        for at, batch in enumerate(batches[first : first + layout.batches]):
            events = range(graph.events)[batch * size :][:size]
            yield events, layout.cut(buffer, at, shapes[at])


def events_of(graph, node):
    return np.flatnonzero((graph.src == node) | (graph.dst == node))


def assert_neighbours_match_brute_force(graph, batch_size, **options):
    for events, plan in plans(graph, batch_size, **options):
        size = len(plan.event_weight)
        for side, event in np.ndindex(3, len(events)):
            root, event = side * size + event, events[event]
            node = plan.row_node[plan.root_row[root]]
            assert node in ([graph.src[event]], [graph.dst[event]], graph.dst)[side]
            mine = events_of(graph, node)
            latest = mine[graph.times[mine] < graph.times[event]][::-1][:10]
            found = plan.neighbour_row[root] != NONE
            assert plan.staged_event[plan.neighbour_feature[root, found]].tolist() == latest.tolist()
            peers = graph.src[latest] + graph.dst[latest] - node
            assert plan.row_node[plan.neighbour_row[root, found]].tolist() == peers.tolist()
            assert (
                plan.neighbour_age[root, found].tolist()
                == (graph.times[event] - graph.times[latest]).tolist()
            )


streams = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 2)), min_size=1, max_size=70
)


def graph_of(stream, coarseness=1):
    src, dst, gaps = np.array(stream).T
    return load_graph((src, dst, gaps.cumsum() // coarseness))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(streams, st.integers(1, 9), st.sampled_from(["serial", "lookahead"]), st.integers(1, 3))
def test_neighbours_are_strictly_earlier_whatever_the_ties(stream, batch_size, strategy, threads):
    assert_neighbours_match_brute_force(graph_of(stream), batch_size, strategy=strategy, threads=threads)


def test_one_time_that_holds_3000_events():
    src, dst = np.random.default_rng(0).integers(20, size=(2, 3200))
    times = np.concatenate([np.arange(100), np.full(3000, 100), 101 + np.arange(100)])
    assert_neighbours_match_brute_force(load_graph((src, dst, times)), 200)


def test_a_hub_that_fills_a_batch():
    assert_neighbours_match_brute_force(
        load_graph((np.zeros(400, int), np.arange(1, 401), np.arange(400))), 200
    )


@settings(max_examples=150, deadline=None, derandomize=True)
@given(streams, st.integers(1, 5), st.integers(0, 8), st.sampled_from([1, 4]))
def test_each_row_comes_from_its_newest_strictly_earlier_writer(stream, batch_size, depth, coarseness):
    """Play the plans on a table and a ring whose entries are the node and event that wrote them."""
    graph, slots = graph_of(stream, coarseness), named_strategy("lookahead", depth).slots()
    ring, tables = {}, [{}]
    for batch, (events, plan) in enumerate(plans(graph, batch_size, depth=depth)):
        size = len(plan.event_weight)
        assert len(set(plan.row_node)) == len(plan.row_node)
        for node, read, source in zip(plan.row_node, plan.read_node, plan.relay_source, strict=True):
            earlier = [
                event for event in events_of(graph, node) if graph.times[event] < graph.times[events[0]]
            ]
            writer = (node, earlier[-1]) if earlier else None
            if earlier and earlier[-1] // size >= batch - depth:
                assert (read, ring[source]) == (NONE, writer)
            else:  # any of the batches in flight may have written by now
                assert source == NONE
                assert {table.get(read) for table in tables[-1 - depth :]} == {writer}
        written = {}
        for write, row in enumerate(plan.write_node):
            if row != NONE:
                assert row not in written
                written[row] = (plan.row_node[plan.write_rows[2 * write]], events.start + write // 2)
            ring[batch % slots * 2 * size + write] = written.get(row)
        tables.append(tables[-1] | written)


def test_only_nodes_of_a_time_that_a_batch_divides_get_a_spare_row():
    times = np.arange(100)
    times[[9, 10]], times[[13, 14]] = 9, 13
    dataset = Dataset(load_graph((2 * np.arange(100), 2 * np.arange(100) + 1, times)))
    assert dataset.spares(RunConfig(batch_size=10)).nodes.tolist() == [18, 19, 20, 21]
    assert dataset.spares(RunConfig(batch_size=11)).nodes.tolist() == []


def test_the_transposed_index_lists_each_rows_slots_in_order():
    src, dst = np.random.default_rng(0).integers(15, size=(2, 100))
    for _, plan in plans(load_graph((src, dst, np.arange(100))), 30):
        for row in range(len(plan.row_node)):
            slots = plan.neighbour_order[plan.neighbour_offsets[row] : plan.neighbour_offsets[row + 1]]
            assert slots.tolist() == np.flatnonzero(plan.neighbour_row == row).tolist()


def test_draws_are_uniform_and_change_with_seed_and_epoch():
    draws = {
        key: [negative_choice(*key, event, 10) for event in range(5000)] for key in [(0, 0), (0, 1), (1, 0)]
    }
    assert np.bincount(draws[0, 0]) == pytest.approx(500, abs=75)
    for other in [(0, 1), (1, 0)]:
        assert np.mean(np.equal(draws[0, 0], draws[other])) == pytest.approx(0.1, abs=0.02)
    masks = np.array([draw_dropout_mask(0, 0, event, 1, 32, 0.1) for event in range(4000)])
    assert (masks[:, None] >> np.arange(32) & 1).mean(axis=0) == pytest.approx(0.9, abs=0.02)
    assert draw_dropout_mask(0, 0, 5, 1, 32, 0.0) == 2**32 - 1


def test_capacities_are_few_and_never_too_small():
    capacities = [capacity(count, 5000, steps_an_octave=4) for count in range(5001)]
    assert all(count <= size <= max(count + 128, 1.25 * count) for count, size in enumerate(capacities))
    assert (len(set(capacities)), capacities[-1]) == (17, 5000)


@pytest.mark.parametrize(("batch_size", "threads"), [(30, 16), (200, 3), (200, 16), (700, 16)])
def test_any_number_of_threads_makes_the_same_plans(batch_size, threads):
    graph = generate_graph("hubs", events=5000)
    for (_, alone), (_, shared) in zip(
        plans(graph, batch_size), plans(graph, batch_size, threads=threads), strict=True
    ):
        assert all(
            map(
                np.array_equal,
                (part.view(np.int32) for part in alone),
                (part.view(np.int32) for part in shared),
            )
        )
