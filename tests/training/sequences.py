"""Small snapshot sequences of each kind, and trainers for them."""

import dataclasses
import functools

import numpy as np

from engine.config import RunConfig
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.windows import cut_snapshots
from engine.training.build import build_trainer
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from tests.training.helpers import random_graph

MODELS = ["tgcn", "evolvegcn", "dysat"]
SMALL = {"dim": 12, "snapshots": 3, "threads": 1, "depth": 2, "device": "cpu"}


@functools.cache
def sliding():
    """Links, in windows of time: their sizes vary, and some are empty."""
    graph = random_graph(events=3000, nodes=300, edge_features=0)
    times = np.arange(graph.events) + 600 * (np.arange(graph.events) > 900)
    times[1500:] = times[1500] + np.arange(1500) // 3
    return cut_snapshots(dataclasses.replace(graph, times=times), "180s", "30s")


@functools.cache
def changing(snapshots=80, nodes=40):
    """Signals of two channels, on directed, weighted edges that mostly stay. Snapshot 9 has none."""
    random = np.random.default_rng(1)

    def draw(count):
        return np.stack(
            [*(random.random((2, count)) ** 2 * nodes).astype(int), random.integers(1, 9, count) / 4]
        )

    edges, listed = draw(150), []
    for snapshot in range(snapshots):
        renewed = 150 if snapshot % 7 == 0 else 8
        edges = np.hstack([random.permutation(edges, axis=1)[:, renewed:], draw(renewed)])
        listed.append(edges[:, : 0 if snapshot == 9 else None])
    src, dst, weights = np.hstack(listed)
    ends = np.cumsum([0, *(part.shape[1] for part in listed)])
    return SnapshotSequence(
        name="changing",
        src=src.astype(np.int32),
        dst=dst.astype(np.int32),
        weights=weights.astype(np.float32),
        bounds=np.stack([ends[:-1], ends[1:]], axis=1),
        nodes=nodes,
        symmetric=False,
        signals=random.normal(3, 2, (snapshots, nodes, 2)).astype(np.float32),
        node_features=np.zeros((nodes, 0), np.float32),
    )


SEQUENCES = {"links": sliding, "signals": changing}


def snapshot_trainer(sequence, model, **options):
    config = RunConfig(model=model, **{**SMALL, **options})
    return build_trainer(SnapshotDataset(sequence, config.snapshots), config)


def two_epochs(trainer):
    """Their losses, and then the validation steps' results."""
    dataset = trainer.dataset
    losses = [trainer.train(dataset.train, epoch).values for epoch in range(2)]
    return *losses, trainer.evaluate(dataset.validation).values
