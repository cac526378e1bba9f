"""The planner against brute force, on small streams full of ties, repeats and self-loops."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from engine.config import RunConfig
from engine.graphs.datasets.generate import generate_graph
from engine.graphs.load import load_graph
from engine.plan import parts
from engine.plan.buffer import NONE, list_fields
from engine.plan.history import SEARCHES, build_history, count_earlier
from engine.plan.mailbox import SLOTS, UNITS
from engine.plan.padding import capacity
from engine.plan.planner import Needs, Planner
from engine.plan.random import draw_dropout_masks, negative_choice
from engine.strategies.named import named_strategy
from engine.training.events.dataset import Dataset

NEIGHBOURS = 3
examples = settings(max_examples=60, deadline=None, derandomize=True)
batch_sizes, depths = st.integers(1, 9), st.integers(0, 4)


@st.composite
def graphs(draw):
    events, nodes = draw(st.integers(1, 70)), draw(st.integers(1, 7))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    times = random.integers(3, size=events).cumsum() // draw(st.sampled_from([1, 4, 25]))
    return load_graph((*random.integers(nodes, size=(2, events)), times))


def plans(
    graph, batch_size, strategy="lookahead", depth=2, threads=1, rank=0, negatives=1, padded=False, **options
):
    """Yield each batch's events and plan."""
    dataset, strategy = Dataset(graph, negatives=negatives), named_strategy(strategy, depth)
    config = RunConfig(batch_size=batch_size, **{"neighbours": NEIGHBOURS, **options})
    mails = dataset.mails(NEIGHBOURS) if config.spec.state == "mailbox" else None
    needs = Needs(dataset.sampler, config.fan_outs, mails, True, dataset.spares(config))
    planner = Planner(dataset.history, config, strategy, needs, threads, rank)
    layout, size = planner.layout, planner.batch_size
    batches = range(-(-graph.events // size))
    planner.begin(range(graph.events), epoch=0)
    for first in batches[:: layout.batches]:
        buffer = layout.view(np.full(layout.words, -7, np.int32), np.float32)
        shapes = planner.fill(buffer, batches[first : first + layout.batches], padded)
        for at, batch in enumerate(batches[first : first + layout.batches]):
            yield range(graph.events)[batch * size :][:size], layout.cut(buffer, at, shapes[at])


def events_before(graph, node, event):
    return np.flatnonzero(((graph.src == node) | (graph.dst == node)) & (graph.times < graph.times[event]))


def peers(graph, node, events):
    return (graph.src[events] + graph.dst[events] - node).tolist()


def assert_roots_match_brute_force(graph, batch_size, negatives=1, **options):
    sampler = Dataset(graph, negatives=negatives).sampler
    for events, plan in plans(graph, batch_size, negatives=negatives, **options):
        seeds, (block,), size = plan.seeds, plan.hops, len(plan.seeds.weight)
        nodes = np.vstack([graph.src[events], sampler.sample(events, 0, 0).T])
        assert nodes[1].tolist() == graph.dst[events].tolist()
        assert (
            seeds.weight.sum() * (1 + negatives) == pytest.approx(1) and not seeds.weight[len(events) :].any()
        )
        for (side, i), node in np.ndenumerate(nodes):
            root, latest = side * size + i, events_before(graph, node, events[i])[::-1][:NEIGHBOURS]
            found, ages = block.row[root] != NONE, (graph.times[events[i]] - graph.times[latest]).tolist()
            assert plan.row_node[seeds.row[root]] == node and seeds.age[root] == [*ages, -1][0]
            assert plan.staged_event[block.feature[root, found]].tolist() == latest.tolist()
            assert plan.row_node[block.row[root, found]].tolist() == peers(graph, node, latest)
            assert block.age[root, found].tolist() == ages


@examples
@given(graphs(), batch_sizes, st.sampled_from(["serial", "lookahead"]), st.integers(1, 3), st.integers(1, 4))
def test_neighbours_are_strictly_earlier_whatever_the_ties(graph, batch_size, strategy, threads, negatives):
    assert_roots_match_brute_force(graph, batch_size, negatives, strategy=strategy, threads=threads)


def test_one_time_that_holds_3000_events():
    src, dst = np.random.default_rng(0).integers(20, size=(2, 3200))
    times = np.concatenate([np.arange(100), np.full(3000, 100), 101 + np.arange(100)])
    assert_roots_match_brute_force(load_graph((src, dst, times)), 200)


def test_a_hub_that_fills_a_batch():
    assert_roots_match_brute_force(load_graph((np.zeros(400, int), np.arange(1, 401), np.arange(400))), 200)


@examples
@given(graphs(), batch_sizes, depths, st.sampled_from(["serial", "lookahead", "stale"]))
def test_a_row_describes_the_last_event_that_its_batch_may_see(graph, batch_size, depth, strategy):
    for events, plan in plans(graph, batch_size, strategy, depth):
        first = max(0, events[0] - depth * batch_size * (strategy == "stale"))
        for node, feature, gap in zip(plan.row_node, plan.memory.feature, plan.memory.gap, strict=True):
            earlier = events_before(graph, node, first)
            assert plan.staged_event[feature] == earlier[-1] if len(earlier) else feature == NONE
            assert gap == np.diff(graph.times[earlier[-2:]]).sum()


class End(NamedTuple):
    """What an entry of the table, or of the ring, holds: the row that one end of an event wrote."""

    node: int
    event: int


def play(graph, batch_size, depth, strategy="lookahead", workers=1, **options):
    """Yield each plan with what its units would read, whichever batches in flight have written."""
    slots, ring, tables = named_strategy(strategy, depth).slots(), {}, [{}]
    by_rank = [
        plans(graph, batch_size, strategy, depth, rank=rank, workers=workers, **options)
        for rank in range(workers)
    ]
    for batch, all_plans in enumerate(zip(*by_rank, strict=True)):
        written, outputs = {}, {}
        for rank, (events, plan) in enumerate(all_plans):
            memory, size, read = plan.memory, len(plan.seeds.weight), []
            landed = tables[-1 - depth :][: 1 if strategy == "stale" else None]
            for unit, source in zip(memory.read, memory.relay, strict=True):
                (end,) = {table.get(unit) for table in landed} if source == NONE else [ring[source]]
                assert source == NONE or (unit == NONE and end.event // batch_size >= batch - depth)
                read.append(end)
            yield events, plan, read
            ends = {
                end: End(plan.row_node[row], events.start + rank * size + end // 2)
                for end, row in enumerate(memory.write_rows[::2])
                if row != NONE
            }
            outputs |= {
                (rank * slots + batch % slots) * 2 * size + end: ends.get(end) for end in range(2 * size)
            }
            for write in np.flatnonzero(memory.write != NONE):
                assert memory.write[write] not in written, "two writes collide"
                written[memory.write[write]] = ends[
                    memory.write_source[write] if len(memory.write_source) else write
                ]
        ring |= outputs
        tables.append(tables[-1] | written)


@examples
@given(graphs(), batch_sizes, depths, st.sampled_from(["lookahead", "stale"]), st.integers(1, 3))
def test_each_row_comes_from_its_newest_strictly_earlier_writer(graph, batch_size, depth, strategy, workers):
    for events, plan, read in play(graph, batch_size, depth, strategy, workers):
        assert len(set(plan.row_node)) == len(plan.row_node)
        first = max(0, events[0] - depth * batch_size * (strategy == "stale"))
        for node, end in zip(plan.row_node, read, strict=True):
            earlier = events_before(graph, node, first)
            assert end == ((node, earlier[-1]) if len(earlier) else None)


@examples
@given(graphs(), batch_sizes, depths, st.integers(1, 2))
def test_each_mailbox_holds_the_latest_strictly_earlier_mails(graph, batch_size, depth, workers):
    mailboxes = {node: [] for node in range(NONE, graph.nodes)}
    for event in range(graph.events):
        for node in dict.fromkeys([graph.src[event], graph.dst[event]]):
            for recipient in {node, *peers(graph, node, events_before(graph, node, event)[-NEIGHBOURS:])}:
                mailboxes[recipient].append(End(node, event))
    for events, plan, read in play(graph, batch_size, depth, workers=workers, model="apan"):
        (block,) = plan.hops
        for row, node in enumerate(plan.row_node):
            seen = [mail for mail in mailboxes[node] if graph.times[mail.event] < graph.times[events[0]]]
            expected, found = seen[::-1][:SLOTS], block.row[row] != NONE
            assert [read[unit] for unit in block.row[row, found]] == expected
            assert plan.staged_event[block.feature[row, found]].tolist() == [mail.event for mail in expected]
            own = events_before(graph, node, events[0])
            assert read[row * UNITS] == ((node, own[-1]) if len(own) else None)


@examples
@given(graphs(), batch_sizes, st.integers(2, 4))
def test_workers_local_batches_make_up_the_batch(graph, batch_size, workers):
    def roots(plan):
        real, sides = plan.seeds.weight > 0, np.split(plan.seeds.row, 3)
        masks = np.split(plan.hops[0].dropout_mask[:, 1], 3)
        return np.stack([*(plan.row_node[side[real]] for side in sides), *(mask[real] for mask in masks)])

    by_rank = [plans(graph, batch_size, rank=rank, workers=workers) for rank in range(workers)]
    for (_, whole), *local in zip(plans(graph, batch_size), *by_rank, strict=True):
        assert np.hstack([roots(plan) for _, plan in local]).tolist() == roots(whole).tolist()
        assert sum(plan.seeds.weight.sum() for _, plan in local) == pytest.approx(0.5)


@examples
@given(
    graphs(), batch_sizes, depths, st.sampled_from(["serial", "lookahead"]), st.sampled_from(["tgn", "apan"])
)
def test_the_counts_are_those_of_the_plan(graph, batch_size, depth, strategy, model):
    for events, plan in plans(graph, batch_size, strategy, depth, model=model):
        memory, sampled = plan.memory, (plan.hops[0].row != NONE).sum() * (model == "tgn")
        expected = {
            parts.REQUESTED: 3 * len(events) + sampled,
            parts.DISTINCT: len(set(plan.row_node)),
            parts.READ: (memory.read != NONE).sum(),
            parts.FORWARDED: (memory.relay != NONE).sum(),
            parts.WRITTEN: (memory.write != NONE).sum(),
            parts.ROWS: 3 * len(events) + sampled if strategy == "serial" else len(set(plan.row_node)),
        }
        assert {column: plan.counts[column] for column in expected} == expected
        assert strategy == "serial" or len(set(plan.staged_event)) == len(plan.staged_event)


@examples
@given(graphs(), batch_sizes, st.sampled_from(["serial", "lookahead"]), st.sampled_from(["tgn", "apan"]))
def test_padding_adds_only_rows_that_nothing_reads_or_sums_into(graph, batch_size, strategy, model):
    both = (plans(graph, batch_size, strategy, model=model, padded=padded) for padded in (False, True))
    for (_, plain), (_, padded) in zip(*both, strict=True):
        rows, memory = len(plain.row_node), padded.memory
        for short, long in zip(list_fields(plain), list_fields(padded), strict=True):
            assert np.array_equal(short.view(np.int32), long[: len(short)].view(np.int32))
        units = len(plain.memory.read)
        added = [padded.row_node[rows:], memory.feature[rows:], memory.read[units:], memory.relay[units:]]
        assert set(np.concatenate([*added, padded.staged_event[len(plain.staged_event) :]])) <= {NONE}
        assert not any(np.diff(part.offsets[rows:]).any() for part in (padded.seeds, *padded.hops))


@examples
@given(graphs(), batch_sizes, st.sampled_from(["serial", "lookahead"]))
def test_the_transposed_indices_list_each_rows_slots_in_order(graph, batch_size, strategy):
    for _, plan in plans(graph, batch_size, strategy):
        for part in (plan.seeds, *plan.hops):
            for row in range(len(plan.row_node)):
                slots = part.order[part.offsets[row] : part.offsets[row + 1]]
                assert slots.tolist() == np.flatnonzero(part.row == row).tolist()


def test_only_nodes_of_a_time_that_a_batch_divides_get_a_spare_row():
    times = np.arange(100)
    times[[9, 10]], times[[13, 14]] = 9, 13
    dataset = Dataset(load_graph((2 * np.arange(100), 2 * np.arange(100) + 1, times)))
    assert dataset.spares(RunConfig(batch_size=10)).nodes.tolist() == [18, 19, 20, 21]
    assert dataset.spares(RunConfig(batch_size=11)).nodes.tolist() == []


def test_draws_are_uniform_and_change_with_seed_epoch_and_negative():
    def draws(seed, epoch, negative):
        return [negative_choice(seed, epoch, event, negative, 10) for event in range(5000)]

    assert np.bincount(draws(0, 0, 0)) == pytest.approx(500, abs=75)
    for other in [(0, 1, 0), (1, 0, 0), (0, 0, 1)]:
        assert np.mean(np.equal(draws(0, 0, 0), draws(*other))) == pytest.approx(0.1, abs=0.02)
    masks, events = np.empty(4000, np.int64), np.arange(4000, dtype=np.int32)
    draw_dropout_masks(masks, 0, 0, events, np.ones_like(masks), 32, 0.1)
    assert (masks[:, None] >> np.arange(32) & 1).mean(axis=0) == pytest.approx(0.9, abs=0.02)
    draw_dropout_masks(masks, 0, 0, events, np.ones_like(masks), 32, 0.0)
    assert (masks == 2**32 - 1).all()


@pytest.mark.parametrize("searches", [1, SEARCHES - 1, SEARCHES, 3 * SEARCHES])
def test_searches_in_step_count_each_nodes_earlier_events(searches):
    graph, random = generate_graph("hubs", events=3000, nodes=400), np.random.default_rng(searches)
    history, scratch = build_history(graph), np.empty(3 * SEARCHES, np.int64)
    for _ in range(40):
        nodes = random.choice([NONE, *graph.dst[:20], *range(0, graph.nodes, 20)], searches).astype(np.int32)
        events = random.choice([0, 1, graph.events, *range(0, graph.events, 300)], searches).astype(np.int32)
        counts = [
            ((graph.src[:event] == node) | (graph.dst[:event] == node)).sum()
            for node, event in zip(nodes, events, strict=True)
        ]
        expected = [*counts[:SEARCHES], *events[SEARCHES:]]
        call_count_earlier(history, nodes, events, scratch)
        assert events.tolist() == expected


@njit
def call_count_earlier(history, nodes, events, scratch):
    count_earlier(history, nodes, events, scratch, True)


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
        for one, other in zip(list_fields(alone), list_fields(shared), strict=True):
            assert np.array_equal(one.view(np.int32), other.view(np.int32))
