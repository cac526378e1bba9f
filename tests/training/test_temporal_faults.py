"""Mistakes that make a temporal model look better than it is, or quietly wrong."""

import os

import numpy as np
import pytest
import torch

import engine
from engine.plan.random import EVALUATION_EPOCH, negative_choice
from tests.support import DEVICES, dgnn
from tests.training.helpers import SMALL, VARIANTS, epoch_losses, random_events, trainer_for

pytestmark = pytest.mark.filterwarnings("error")


every_model = pytest.mark.parametrize("options", [{}, *VARIANTS.values()], ids=["tgn", *VARIANTS])


def all_logits(graph, **options):
    trainer = trainer_for(graph, time_scale=1, **options)  # like the weights, it would follow the graph
    return trainer.evaluate(range(graph.events)).values


@pytest.mark.parametrize("device", DEVICES)
def test_a_random_bipartite_stream_cannot_be_learned(device):
    random = np.random.default_rng(0)
    events = (random.integers(5000, size=20_000), 5000 + random.integers(50, size=20_000), np.arange(20_000))
    result = engine.train(events, epochs=2, **{**SMALL, "batch_size": 200, "device": device})
    assert result.test_ap == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("device", DEVICES)
@every_model
def test_an_event_and_later_ones_do_not_change_earlier_scores(device, options):
    options = options | {"device": device} | ({"decay_time": 1e6} if options.get("model") == "tpnet" else {})
    src, dst, times = random_events(400, 12)
    features = np.random.default_rng(0).normal(size=(400, 4))
    last = 219  # of its batch
    assert set(dst[:last]) == set(range(12)), "negatives should be drawn from the same nodes"
    before = all_logits(engine.load_graph((src, dst, times), edge_features=features), **options)

    features[last:] += 5
    own = all_logits(engine.load_graph((src, dst, times), edge_features=features), **options)
    np.testing.assert_allclose(own[:, : last + 1], before[:, : last + 1], atol=1e-6)

    src[last:], dst[last:] = (src[last:] + 1) % 12, (dst[last:] + 5) % 12
    after = all_logits(engine.load_graph((src, dst, times), edge_features=features), **options)
    np.testing.assert_allclose(after[:, :last], before[:, :last], atol=1e-6)
    assert np.abs(after[:, last:] - before[:, last:]).max() > 1e-2


@pytest.mark.parametrize("device", DEVICES)
@every_model
def test_a_pair_scores_the_same_as_a_positive_and_as_a_negative(device, options):
    graph = engine.load_graph(random_events(400, 6), random_edge_features=3)
    logits = all_logits(graph, device=device, **options)
    destinations = np.unique(graph.dst)
    negatives = [
        destinations[negative_choice(0, EVALUATION_EPOCH, e, 0, len(destinations))] for e in range(400)
    ]
    same = negatives == graph.dst
    assert same.sum() > 20
    np.testing.assert_allclose(logits[0, same], logits[1, same], atol=1e-6)
    assert np.abs(logits[0, ~same] - logits[1, ~same]).mean() > 1e-3


@pytest.mark.parametrize("device", DEVICES)
def test_the_last_event_writes_each_row_of_a_cycle_and_a_self_loop(device):
    src, dst = np.array([0, 1, 2, 3, 0, 1, 2, 3]), np.array([0, 1, 2, 3, 1, 2, 0, 3])
    graph = engine.load_graph((src, dst, np.arange(8) * 10), random_edge_features=3)
    trainer = trainer_for(graph, device=device, batch_size=4)
    trainer.evaluate(range(8))
    own, peer = trainer.stages.memory.rows.cpu().chunk(2, dim=1)
    assert len(own.unique(dim=0)) == 4
    # The second batch is 0→1, 1→2, 2→0 and 3→3.
    assert torch.equal(peer, own[[2, 2, 0, 3]])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shift", [1_700_000_000, 1_700_000_000_000, 1.7e9, 1.7e12, 1_700_000_000 * 10**9])
def test_shifting_every_time_changes_no_loss(device, shift):
    src, dst, times = random_events(300)
    expected = epoch_losses(engine.load_graph((src, dst, times)), device=device)
    shifted = epoch_losses(engine.load_graph((src, dst, times + shift)), device=device)
    np.testing.assert_array_equal(shifted, expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("first", [(0, 1), (1, 0)])
def test_a_neighbours_feature_reaches_the_root_in_either_direction(device, first):
    """Both events are in one batch, so memory cannot carry the feature."""
    events = (np.array([first[0], 0]), np.array([first[1], 2]), np.array([0, 5]))
    scores = [
        all_logits(engine.load_graph(events, edge_features=np.array([[value], [0.0]])), device=device)[0, 1]
        for value in (0.0, 3.0)
    ]
    assert abs(scores[0] - scores[1]) > 1e-3


@pytest.mark.parametrize(
    "rename", [lambda n: n + 10**12, lambda n: -n - 1, lambda n: np.char.add("n", n.astype(str))]
)
def test_memory_is_sized_by_the_nodes_not_by_their_ids(rename):
    src, dst, times = random_events(300)
    graph = engine.load_graph((rename(src), rename(dst), times))
    stages = trainer_for(graph).stages
    assert len(stages.memory.rows) - len(stages.spares.nodes) == len({*src, *dst})
    np.testing.assert_array_equal(epoch_losses(graph), epoch_losses(engine.load_graph((src, dst, times))))


def test_a_pipeline_runs_on_numbas_workqueue_layer():
    environment = {**os.environ, "NUMBA_THREADING_LAYER": "workqueue"}
    run = dgnn("train", "hubs", "--steps", 40, "--dim", 8, "--depth", 4, "--device", "cpu", env=environment)
    assert run.returncode == 0, run.stderr
    assert "40 steps of lookahead" in run.stdout
