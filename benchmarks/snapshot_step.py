"""T-GCN's epochs under each strategy and with the plain PyG loop; and device memory against length."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import engine
from benchmarks.common import print_machine
from benchmarks.pyg_snapshots import PygSnapshots
from engine.analysis.compare.speedups import loss_gap, speedup, typical
from engine.config import RunConfig
from engine.graphs.windows import cut_snapshots
from engine.training.build import build_trainer
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.trainer import Trainer

RUNS = [("serial", 0), ("dedup", 0), ("prefetch", 1), ("lookahead", 1), ("lookahead", 4)]
STRIDES = 10
Epoch = Callable[[int], tuple[np.ndarray, float, int | None]]
"""Trains that epoch, and gives the losses, the seconds and the bytes moved."""


def generated(nodes: int, edges: int, snapshots: int) -> SnapshotDataset:
    stride = edges // 2 // STRIDES  # an event is an edge each way
    graph = engine.generate_graph("communities", events=stride * (STRIDES + snapshots - 1), nodes=nodes)
    return SnapshotDataset(cut_snapshots(graph, str(stride * STRIDES), str(stride)), snapshots_a_step=8)


def configured(device: str, strategy: str, depth: int, cache: int) -> RunConfig:
    sizes = {"dim": 32, "snapshots": 8, "cache": cache}
    return RunConfig.of(
        {
            "model": "tgcn",
            "placement": "host",
            "device": device,
            "strategy": strategy,
            "depth": depth,
            **sizes,
        }
    )


def our_epoch(trainer: Trainer, epoch: int) -> tuple[np.ndarray, float, int | None]:
    if epoch == 0:
        trainer.restart()
    passed = trainer.train(trainer.dataset.train, epoch)
    return passed.values, passed.seconds, passed.traffic.bytes_moved


def peer_epoch(peer: PygSnapshots, steps: range, epoch: int) -> tuple[np.ndarray, float, int | None]:
    if epoch == 0:
        peer.restart()
    start = time.perf_counter()
    return peer.train(steps, epoch), time.perf_counter() - start, None


def time_epochs(dataset: SnapshotDataset, device: str, cache: int, repeats: int) -> None:
    trainers = [build_trainer(dataset, configured(device, *run, cache)) for run in RUNS]
    peer = PygSnapshots(dataset, trainers[0].config, trainers[0].model.state_dict())
    runs: dict[str, Epoch] = {"PyG": partial(peer_epoch, peer, dataset.train)}
    runs |= {
        f"{name} d={depth}": partial(our_epoch, trainer)
        for (name, depth), trainer in zip(RUNS, trainers, strict=True)
    }
    print_machine(trainers[0].config.device)
    edges = dataset.builder.edge_counts.mean()
    print(f"{dataset.graph}; {edges:,.0f} edges a snapshot; {len(dataset.train)} steps an epoch")

    warm = {name: [run(epoch) for epoch in range(2)] for name, run in runs.items()}
    for name, epochs in warm.items():
        gap, matches = loss_gap(warm["PyG"][0][0].tolist(), epochs[0][0].tolist())
        if not matches:
            sys.exit(f"{name} did not train the model that PyG did: loss gap {gap:.1e}")
    rounds = [
        {name: [run(epoch)[1] for epoch in range(2)] for name, run in runs.items()} for _ in range(repeats)
    ]

    for epoch, title in enumerate(["First epoch", "Later epochs"]):
        print(f"{title:14} ms a step  against PyG (95%)     against serial        MB a step")
        rates = {name: [1 / timed[name][epoch] for timed in rounds] for name in runs}
        for name in runs:
            ratios = (speedup(rates[other], rates[name]) for other in ("PyG", "serial d=0"))
            shown = "  ".join(f"{ratio.value:5.2f} ({ratio.low:5.2f}–{ratio.high:5.2f})" for ratio in ratios)
            moved = warm[name][epoch][2]
            megabytes = "" if moved is None else f"{moved / 1e6 / len(dataset.train):9.2f}"
            print(f"{name:14} {1e3 / typical(rates[name]) / len(dataset.train):9.2f}  {shown}  {megabytes}")


def show_memory(nodes: int, edges: int, snapshots: int, cache: int) -> None:
    for length in (snapshots, 10 * snapshots):
        torch.cuda.reset_peak_memory_stats()
        trainer = build_trainer(generated(nodes, edges, length), configured("cuda", "lookahead", 1, cache))
        for epoch in range(2):
            trainer.train(trainer.dataset.train, epoch)
            trainer.scores(trainer.dataset.validation)
        print(f"{length} snapshots: a peak of {torch.cuda.max_memory_allocated() / 2**20:,.0f} MiB")
        del trainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--edges", type=int, default=1_000_000, help="in each snapshot")
    parser.add_argument("--snapshots", type=int, default=64)
    parser.add_argument("--cache", type=int, default=768, help="MiB")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="measure the GPU's memory, and time nothing")
    given = parser.parse_args()
    if given.memory:
        show_memory(given.nodes, given.edges, given.snapshots, given.cache)
    else:
        time_epochs(
            generated(given.nodes, given.edges, given.snapshots), given.device, given.cache, given.repeats
        )


if __name__ == "__main__":
    main()
