"""Small graphs and trainers for the tests of training."""

import numpy as np
import pytest

from engine.config import RunConfig
from engine.graphs.load import load_graph
from engine.training.build import build_trainer
from engine.training.events.dataset import Dataset
from tests.training.rehearsal import rehearse_replay

# One thread, since these steps are too small to share out.
SMALL = {"dim": 12, "batch_size": 20, "threads": 1, "depth": 2, "learning_rate": 1e-3, "device": "cpu"}
MODES = ["cpu", "rehearsed", *(pytest.param(mode, marks=pytest.mark.gpu) for mode in ("eager", "replayed"))]
VARIANTS = {
    "two layers": {"layers": 2, "neighbours": 3},
    "pair history": {"model": "jodie", "pair_history": True},
    "tgat": {"model": "tgat", "neighbours": 3},
    "graphmixer": {"model": "graphmixer", "neighbours": 4},
    "dygformer": {"model": "dygformer", "neighbours": 1},
    "tpnet": {"model": "tpnet", "neighbours": 4},
}
"""Whatever plans more than one hop and a memory."""


def in_mode(mode, monkeypatch):
    """The options that run on the CPU, there as replay would, or on a GPU without and with replay."""
    if mode == "rehearsed":
        rehearse_replay(monkeypatch)
    on_gpu = mode in ("eager", "replayed")
    return {
        "device": "cuda" if on_gpu else "cpu",
        "replay": "on" if mode in ("replayed", "rehearsed") else "off",
    }


def random_events(events=1800, nodes=150, seed=0):
    """Skewed, with self-loops, repeats and tied times."""
    random = np.random.default_rng(seed)
    src, dst = (random.random((2, events)) ** 2 * nodes).astype(np.int64)
    return src, dst, np.cumsum(random.choice([0, 0, 1, 70, 90_000], events))


def random_graph(events=1800, nodes=150, edge_features=5, node_features=0, seed=0):
    random = np.random.default_rng(seed)
    return load_graph(
        random_events(events, nodes, seed),
        edge_features=random.normal(size=(events, edge_features)) if edge_features else None,
        node_features=random.normal(size=(nodes, node_features)) if node_features else None,
    )


def trainer_for(graph, negatives=1, **options):
    return build_trainer(Dataset(graph, negatives=negatives), RunConfig(**{**SMALL, **options}))


def epoch_losses(graph, **options):
    trainer = trainer_for(graph, **options)
    return trainer.train(trainer.dataset.train, epoch=0).values


def assert_exact(losses, expected):
    assert len(losses) == len(expected) >= 50
    np.testing.assert_allclose(losses[:5], expected[:5], rtol=0, atol=1e-5)
    np.testing.assert_allclose(losses[:50], expected[:50], rtol=0, atol=5e-4)
