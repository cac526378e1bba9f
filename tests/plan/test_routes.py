"""Routes, followed by hand: a row's value is its key and the event that wrote it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.thread_workers import thread_workers
from engine.config import RunConfig
from engine.plan import routes
from engine.plan.capacities import Capacities, least_capacities
from engine.plan.partition import by_modulo
from engine.plan.parts import chunk_of
from engine.plan.planner import Planner
from engine.plan.routes import RELAY, WRITE, Router
from engine.strategies.named import strategy_of
from engine.training.events.dataset import Dataset
from tests.training.helpers import random_graph

DATASET, WORKERS = Dataset(random_graph(events=900, nodes=400, edge_features=0)), 3


def put(table, places, values):
    assert len(set(places[places >= 0])) == (places >= 0).sum(), "two rows would race for one place"
    table[places[places >= 0]] = values[places >= 0]


def follow(peers, config, padded, chunks):
    """Gives the router, once every row that it brought has been the one that the plan asked for."""
    strategy, needs, events = strategy_of(config), DATASET.needs(config, False), DATASET.train
    plain, planner = (
        Planner(DATASET.history, config, strategy, needs, 1, peers.rank, peers.agree_on_largest)
        for _ in range(2)
    )
    owners, local = by_modulo(DATASET.graph.nodes, WORKERS).with_spares(needs.spares.nodes), plain.layout
    router, units = Router(planner, owners, peers, strategy.dedup), local.units
    plain.begin(events, 0), planner.begin(events, 0)
    steps, plans = range(len(plain.counts)), []
    router.begin(chunks, steps, steps)
    for first in steps[:: local.batches]:
        both = []
        for filler, layout in ((plain, local), (router, router.layout)):
            buffer = layout.view(np.zeros(layout.words, np.int32), np.float32)
            shapes = filler.fill(buffer, steps[first:][: local.batches], padded)
            both.append([layout.cut(buffer, at, shape) for at, shape in enumerate(shapes)])
        plans += zip(*both, strict=True)

    shard, inbox = np.zeros(len(owners.worker) * units, np.int64), np.zeros(router.inbox_rows, np.int64)
    ring = np.arange(2 * local.local_batch * strategy.slots())
    ring += peers.rank * len(ring)
    lag = strategy.forwarded_batches + strategy.stale_batches
    for step, (asked, plan) in enumerate(plans):
        if step > lag:  # as late as the strategy allows
            wrote, routed = plans[late := step - 1 - lag]
            ends = wrote.memory.write_source if units > 1 else np.arange(len(wrote.memory.write))
            event = late * config.batch_size + peers.rank * local.local_batch + ends // 2
            rows, route = 10_000 * wrote.memory.write.astype(np.int64) + event + 1, routed.routes[WRITE]
            put(
                shard,
                route.theirs,
                peers.swap_plans(rows[route.mine], route.mine_counts, route.theirs_counts),
            )
            put(inbox, routed.memory.write, rows)
        for chunk in range(chunks):
            route, part = plan.routes[chunk], chunk_of(len(plan.row_node), chunk, chunks, units)
            put(
                inbox,
                route.mine,
                peers.swap_plans(shard[route.theirs], route.theirs_counts, route.mine_counts),
            )
            keys, version = asked.memory.read[part].astype(np.int64), asked.memory.version[part]
            expected = np.where(version < 0, 0, 10_000 * keys + version + 1)
            np.testing.assert_array_equal(inbox[plan.memory.read[part]][keys >= 0], expected[keys >= 0])
        route, forwarded = plan.routes[RELAY], asked.memory.relay >= 0
        put(inbox, route.mine, peers.swap_plans(ring[route.theirs], route.theirs_counts, route.mine_counts))
        np.testing.assert_array_equal(inbox[plan.memory.relay][forwarded], asked.memory.relay[forwarded])
    return router, plans


def follow_all(padded, chunks=1, **options):
    config = RunConfig(**{"workers": WORKERS, "batch_size": 15, "neighbours": 3, "device": "cuda"} | options)
    workers = thread_workers(WORKERS)

    def one(rank):
        try:
            return follow(workers[rank], config, padded, chunks)
        except AssertionError:
            workers[rank].barrier.abort()
            raise

    with ThreadPoolExecutor(WORKERS) as pool:
        running = [pool.submit(one, rank) for rank in range(WORKERS)]
    failures = [error for each in running if (error := each.exception())]
    if failures:
        raise min(failures, key=lambda error: isinstance(error, threading.BrokenBarrierError))
    return [each.result() for each in running]


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("model", ["tgn", "apan"])
@pytest.mark.parametrize(
    ("strategy", "depth", "chunks"),
    [("serial", 0, 1), ("dedup", 0, 1), ("microbatch", 1, 3), ("lookahead", 2, 1), ("stale", 1, 1)],
)
def test_each_row_arrives_as_its_last_event_wrote_it(model, strategy, depth, chunks, padded):
    followed = follow_all(padded, chunks, model=model, strategy=strategy, depth=depth)
    for router, _ in followed:
        assert router.inbox_rows < DATASET.graph.nodes * router.layout.local.units, "keys should share slots"
        assert (router.tally.padding.sum() > 0) == padded
    counts = [
        [(route.mine_counts, route.theirs_counts) for route in plans[0][1].routes] for _, plans in followed
    ]
    assert all(counts[0][at][0][1] == counts[1][at][1][0] for at in range(chunks + 2))


def test_a_row_that_has_not_changed_is_not_sent_again(monkeypatch):
    def rows_read():
        return sum(router.tally.rows[0].sum() for router, _ in follow_all(False, strategy="dedup"))

    cached = rows_read()
    monkeypatch.setattr(routes, "_CACHED_BATCHES", 0)
    assert 0 < cached < 0.7 * rows_read()


def test_rows_that_may_travel_early_even_out_the_messages():
    counts = np.zeros((9, 9, 2), np.int32)  # three steps, whose reads are the routes 0, 3 and 6
    counts[6, 6] = 4, 10
    counts[0, 6], counts[3, 6] = (20, 2), (0, 1)
    counts[4, 4], counts[8, 8] = (0, 5), (7, 3)
    assert least_capacities(counts, chunks=1).tolist() == [[8, 10], [0, 5], [7, 3]]


def test_capacities_are_shared_unless_that_wastes_much():
    capacities = Capacities(2)
    chosen = [
        capacities.choose(np.array([[[0, needed[0]], [needed[1], 0]]] * 3))[0, [0, 1], [1, 0]].tolist()
        for needed in [(99, 90), (90, 101), (97, 97), (200, 200), (95, 95)]
    ]
    assert chosen == [[100, 92], [100, 104], [100, 104], [200, 200], [100, 104]]


def test_neither_a_busy_worker_nor_what_stays_with_one_pads_the_others_messages():
    needed = np.array([[[96, 8, 8], [8, 8, 8], [40, 40, 8]]] * 3)
    assert Capacities(3).choose(needed).tolist() == needed.tolist()
