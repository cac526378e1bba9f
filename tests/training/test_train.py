import dataclasses
import sys

import numpy as np
import pytest
import torch

import engine
from engine.errors import InputError, SetupError, TrainingError
from engine.kernels import nvrtc
from engine.training import resolve
from tests.support import DEVICES
from tests.training.helpers import SMALL, random_graph

GRAPH = random_graph(600)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("sample", ["communities", "repeats", "hubs", "drift"])
def test_the_model_learns_each_sample(device, sample):
    result = engine.train(sample, epochs=1, dim=16, learning_rate=3e-3, threads=1, device=device)
    assert result.test_ap > 0.7


def test_the_test_score_is_that_of_the_best_validation_epoch():
    result = engine.train(GRAPH, epochs=6, **{**SMALL, "learning_rate": 0.02})
    best = int(np.argmax([epoch.val_ap for epoch in result.epochs]))
    assert result.best_epoch == best < 5
    assert result.test_ap == engine.train(GRAPH, epochs=best + 1, **{**SMALL, "learning_rate": 0.02}).test_ap


def test_steps_run_on_into_the_next_epoch_and_skip_evaluation():
    result = engine.train(GRAPH, steps=30, **SMALL)
    assert result.losses == engine.train(GRAPH, epochs=2, **SMALL).losses[:30]
    assert (result.val_ap, result.test_ap, result.warnings) == (None, None, [])
    assert "not 30" in engine.train(GRAPH, steps=30, epochs=1, **SMALL).warnings[0]


def test_traffic_is_counted_from_what_each_strategy_moves():
    # In batches of 2, the star's hub is asked for again and again.
    star = (np.zeros(7, int), np.ones(7, int), np.arange(7))
    options = {**SMALL, "batch_size": 2, "steps": 2, "random_edge_features": 5, "placement": "host"}
    serial, dedup = (engine.train(star, strategy=name, **options) for name in ("serial", "dedup"))
    requests, writes = 3 * (1 + 2 + 3 + 4), 2 * 2
    assert (serial.rows_moved, dedup.rows_moved) == (requests + writes, 2 * 2 + writes)
    assert dedup.bytes_moved == 4 * (dedup.rows_moved * 24 + (1 + 3) * 5)
    assert engine.train(star, strategy="lookahead", **options).rows_moved == 2 + writes


def test_training_leaves_the_callers_generator_and_threads_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        first = engine.train(GRAPH, steps=2, **SMALL)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert engine.train(GRAPH, steps=2, seed=1, **SMALL).losses != first.losses


def test_a_batch_larger_than_the_graph_is_one_step():
    assert len(engine.train(GRAPH, epochs=2, **{**SMALL, "batch_size": 10**6}).losses) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "lookahed"}, "Did you mean 'lookahead'"),
        ({"batchsize": 5}, "Did you mean 'batch_size'"),
        ({"depth": -1}, "--depth must be a whole number from 0 to 32"),
        ({"batch_size": 2.5}, "--batch-size must be a whole number"),
        ({"learning_rate": float("nan")}, "--learning-rate must be a number"),
        ({"device": "tpu"}, "Unknown device 'tpu'"),
        ({"replay": True}, "--replay on needs a GPU"),
        ({"heads": 5}, "multiple of --heads"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        engine.train(GRAPH, **{**SMALL, **options})


def test_a_graph_too_small_to_split_is_refused():
    with pytest.raises(InputError, match="too few to split"):
        engine.train((np.array([0, 1]), np.array([1, 2]), np.array([0, 1])), **SMALL)


@pytest.mark.parametrize("device", DEVICES)
def test_a_loss_that_is_not_finite_stops_the_run(device):
    graph = dataclasses.replace(GRAPH, edge_features=np.full((600, 4), np.nan, np.float32))
    with pytest.raises(TrainingError, match="not finite from batch"):
        engine.train(graph, **{**SMALL, "device": device})


def test_a_gpu_without_nvrtc_is_an_error_not_a_fallback(monkeypatch):
    monkeypatch.setattr(resolve, "_device", lambda name: "cuda:0")
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(SetupError, match=r"CUDA kernels cannot be built.*--kernels reference"):
        engine.train(GRAPH, steps=1)
    with pytest.raises(SetupError):
        nvrtc.compile_cubin("rows", 90, {})


def test_a_gpu_that_torch_cannot_use_is_mentioned(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(resolve.nvml, "first_gpu_name", lambda: "NVIDIA T4")
    result = engine.train(GRAPH, steps=1, **{**SMALL, "device": "auto"})
    assert result.config.device == "cpu"
    assert "NVIDIA T4" in result.warnings[0]
    with pytest.raises(SetupError, match="NVIDIA T4"):
        engine.train(GRAPH, device="cuda")
