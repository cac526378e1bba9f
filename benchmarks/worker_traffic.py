"""The bytes that workers send in an epoch of TGN on Wikipedia, as their plans count them.

Only GPUs replay, and so pad their messages. Their plans are made here too, by a thread for each worker.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import engine
from benchmarks.common import wikipedia
from benchmarks.thread_workers import ThreadWorker, thread_workers
from engine.analysis.compare.speedups import loss_gap
from engine.config import RunConfig
from engine.graphs.events import EventGraph
from engine.plan import partition
from engine.plan.demand import count_demand
from engine.plan.planner import Planner
from engine.plan.routes import Router
from engine.strategies.named import strategy_of
from engine.training.events.dataset import Dataset

RUNS = [("serial", "balanced"), *(("dedup", name) for name in ("range", "modulo", "balanced"))]
RUNS += [("lookahead", "balanced")]


def plan_for_replay(graph: EventGraph, config: RunConfig) -> tuple[int, int]:
    """The bytes of rows and of padding in a second epoch, when the messages' lengths have settled."""
    dataset, strategy, workers = Dataset(graph), strategy_of(config), thread_workers(config.workers)
    needs = dataset.needs(config, stage_features=False)
    planners = [
        Planner(dataset.history, config, strategy, needs, 1, one.rank, one.agree_on_largest)
        for one in workers
    ]
    demand = [
        count_demand(planner, needs, graph.nodes, peers, strategy.dedup, dataset.train)
        for planner, peers in zip(planners, workers, strict=True)
    ]
    owners = partition.balanced(np.stack(demand, axis=1)).with_spares(needs.spares.nodes)

    def plan(planner: Planner, peers: ThreadWorker) -> list[int]:
        router = Router(planner, owners, peers, strategy.dedup)
        buffer = router.layout.view(np.zeros(router.layout.words, np.int32), np.float32)
        for epoch in range(2):
            planner.begin(dataset.train, epoch)
            router.begin(1, steps := range(len(planner.counts)), steps)
            for first in steps[:: router.layout.batches]:
                router.fill(buffer, steps[first:][: router.layout.batches], padded=True)
        return [router.tally.rows.sum(), router.tally.padding.sum()]

    with ThreadPoolExecutor(config.workers) as pool:
        rows, padding = 8 * config.dim * np.sum(list(pool.map(plan, planners, workers)), axis=0)
    return rows, padding


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--batch-size", type=int, default=4800)
    given = parser.parse_args()
    graph, first = wikipedia(), None
    print("MB in an epoch        rows  fewer  gradients  busiest owner over the mean")
    for strategy, shards in RUNS:
        result = engine.train(
            graph, strategy=strategy, partition=shards, epochs=1, device="cpu", **vars(given)
        )
        first = first or result
        gap, matches = loss_gap(first.losses, result.losses)
        if not matches:
            sys.exit(f"{strategy} did not train the model that serial did: loss gap {gap:.1e}")
        print(
            f"{strategy:9} {shards:8} {result.row_bytes_sent / 1e6:7.1f} "
            f"{first.row_bytes_sent / result.row_bytes_sent:5.1f}× {result.gradient_bytes / 1e6:10.1f}  "
            f"{result.imbalance:.4f}",
            flush=True,
        )
    assert first is not None
    for strategy in ("serial", "lookahead"):
        rows, padding = plan_for_replay(graph, RunConfig(strategy=strategy, device="cuda", **vars(given)))
        print(
            f"{strategy} under replay: {rows / 1e6:.1f} MB of rows and {padding / 1e6:.1f} of padding, "
            f"together {first.row_bytes_sent / (rows + padding):.1f}× fewer than serial's without padding"
        )


if __name__ == "__main__":
    main()
