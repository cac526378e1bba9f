import numpy as np
import pytest
import torch

from engine.analysis.compare.speedups import loss_gap
from engine.graphs.load import load_graph
from engine.plan.random import EVALUATION_EPOCH
from engine.training.threads import compute_threads
from tests.support import DEVICES
from tests.training.helpers import MODES, epoch_losses, in_mode, random_graph, trainer_for
from tests.training.plain_models import PLAIN, WITH_MEMORY

plain_runs = {}  # they are slow, and the same with replay as without


@pytest.fixture(autouse=True)
def one_thread():
    with compute_threads(1):
        yield


def batches(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


def final_rows(trainer):
    """Each node's own row, from whichever of its two places holds it."""
    rows, spares, graph = trainer.stages.memory.rows.cpu(), trainer.stages.spares, trainer.dataset.graph
    units = len(rows) // (graph.nodes + len(spares.nodes))
    moved = np.diff(spares.offsets)[::units] % 2 == 1
    place = np.arange(graph.nodes)
    place[spares.nodes[moved]] = graph.nodes + np.flatnonzero(moved)
    return rows[place * units]


def run_plain(trainer, delays):
    """Two epochs' losses, the logits of validation and test, and the last rows."""
    dataset, graph, losses, logits = trainer.dataset, trainer.dataset.graph, [], []
    plain = PLAIN[trainer.config.model](graph, trainer.config, trainer.model.state_dict(), **delays)
    for epoch in range(2):
        plain.reset()
        losses.append([plain.step(batch, epoch) for batch in batches(dataset.train, 9)])
        plain.drain()
    for split in (dataset.validation, dataset.test):
        with torch.no_grad():
            logits.append(
                torch.cat([plain.logits(batch, EVALUATION_EPOCH, 0.0) for batch in batches(split, 9)], 1)
            )
        plain.drain()
    plain.write_before(np.inf)
    return losses, logits, torch.stack([torch.cat(plain.rows[node][:2]) for node in range(graph.nodes)])


def assert_matches_plain(graph, delays, **options):
    trainer = trainer_for(graph, delays.get("negatives", 1), batch_size=9, **options)
    dataset = trainer.dataset
    assert len(dataset.train) % 9, "the last batch should be a partial one"
    key = repr((graph.events, graph.edge_features.shape, graph.node_features.shape, delays, options))
    if key not in plain_runs:
        plain_runs[key] = run_plain(trainer, delays)
    losses, logits, rows = plain_runs[key]

    for epoch, expected in enumerate(losses):
        trainer.stages.new_epoch()
        np.testing.assert_allclose(trainer.train(dataset.train, epoch).values, expected, atol=1e-5)
    for split, expected in zip((dataset.validation, dataset.test), logits, strict=True):
        np.testing.assert_allclose(trainer.evaluate(split).values, expected, atol=1e-4)
    if trainer.stages.has_state:
        np.testing.assert_allclose(final_rows(trainer), rows, atol=1e-4)


@pytest.mark.parametrize("mode", [MODES[0], MODES[-1]])
@pytest.mark.parametrize(
    ("model", "features", "options"),
    [
        ("tgn", (5, 0), {"strategy": "serial"}),
        ("tgn", (5, 0), {"strategy": "serial", "kernels": "reference", "placement": "host"}),
        ("tgn", (0, 3), {"placement": "host", "heads": 3, "neighbours": 4, "seed": 7}),
        ("jodie", (5, 3), {"strategy": "serial"}),
        ("apan", (5, 0), {"strategy": "serial"}),
        ("apan", (2, 3), {"placement": "host", "heads": 3, "neighbours": 4, "kernels": "reference"}),
    ],
)
def test_training_and_evaluation_match_a_loop_by_loop_model(monkeypatch, mode, model, features, options):
    assert_matches_plain(
        random_graph(190, 30, *features), {}, model=model, **options, **in_mode(mode, monkeypatch)
    )


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize(
    ("model", "features", "options"),
    [
        ("tgn", (2, 3), {"layers": 2, "placement": "host", "neighbours": 3}),
        ("tgn", (0, 0), {"layers": 3, "neighbours": 2}),
        ("jodie", (0, 0), {"pair_history": True}),
        ("apan", (0, 0), {"pair_history": True, "pair_lag": 7, "seed": 3}),
        ("tgat", (2, 3), {"placement": "host", "neighbours": 3}),
        ("tgat", (0, 0), {"neighbours": 2}),
        ("graphmixer", (2, 3), {"placement": "host", "neighbours": 4}),
        ("dygformer", (2, 3), {"placement": "host", "neighbours": 2, "learning_rate": 1e-4}),
        ("tpnet", (2, 3), {"placement": "host", "neighbours": 4}),
    ],
)
def test_further_hops_pair_history_and_models_without_memory_match_their_equations(
    monkeypatch, mode, model, features, options
):
    assert_matches_plain(
        random_graph(44, 9, *features), {}, model=model, **options, **in_mode(mode, monkeypatch)
    )


@pytest.mark.parametrize("device", DEVICES)
def test_dygformer_takes_a_long_history_in_patches(device):
    graph = random_graph(60, 3, 0)
    trainer = trainer_for(graph, model="dygformer", neighbours=34, batch_size=3, device=device)
    plain = PLAIN["dygformer"](graph, trainer.config, trainer.model.state_dict())
    with torch.no_grad():
        expected = plain.logits(trainer.dataset.test[:3], EVALUATION_EPOCH, 0.0)
    np.testing.assert_allclose(trainer.evaluate(trainer.dataset.test[:3]).values, expected, atol=1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("model", "options", "delays"),
    [
        ("tgn", {"strategy": "hierarchical", "chunks": 2, "depth": 2}, {"late": True}),
        ("jodie", {"strategy": "hierarchical", "chunks": 1, "depth": 0}, {"late": True}),
        ("jodie", {"strategy": "stale", "depth": 1}, {"stale": 1}),
        ("apan", {"strategy": "stale", "depth": 3}, {"stale": 3}),
    ],
)
def test_inexact_strategies_match_a_loop_with_the_same_delay(monkeypatch, mode, model, options, delays):
    options = {"model": model, "placement": "host", **options, **in_mode(mode, monkeypatch)}
    assert_matches_plain(random_graph(190, 30), delays, **options)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("model", "options", "delays"),
    [
        ("tgn", {"strategy": "lookahead", "depth": 2}, {}),
        ("jodie", {"strategy": "stale", "depth": 1}, {"stale": 1}),
        ("apan", {"strategy": "lookahead", "depth": 1}, {}),
        ("apan", {"strategy": "stale", "depth": 2}, {"stale": 2}),
    ],
)
def test_times_that_outlast_batches_match_a_loop_that_holds_their_writes(
    monkeypatch, mode, model, options, delays
):
    times = np.repeat(np.arange(12) * 50, [4, 31, 2, 12, 9, 1, 20, 3, 6, 19, 11, 12])
    src, dst = np.random.default_rng(0).integers(5, size=(2, len(times)))  # so mailboxes overflow in a time
    graph = load_graph((src, dst, times), random_edge_features=2)
    assert_matches_plain(graph, delays, model=model, **options, **in_mode(mode, monkeypatch))


@pytest.mark.parametrize("mode", [MODES[1], MODES[-1]])
@pytest.mark.parametrize("model", ["tgn", "apan"])
def test_any_number_of_candidates_matches_a_loop(monkeypatch, mode, model):
    options = {"model": model, "placement": "host", **in_mode(mode, monkeypatch)}
    assert_matches_plain(random_graph(100, 12), {"negatives": 3}, **options)


@pytest.mark.parametrize("model", WITH_MEMORY)
@pytest.mark.parametrize("strategy", ["hierarchical", "stale"])
def test_inexact_strategies_fail_the_exactness_check(model, strategy):
    graph = random_graph(300)
    serial, other = (
        epoch_losses(graph, model=model, strategy=name, chunks=1) for name in ("serial", strategy)
    )
    assert loss_gap(serial, other)[1] is False
