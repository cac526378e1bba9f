import dataclasses
import functools
import gc
import random
import time

import numpy as np
import pytest
import torch

import engine
from benchmarks.pyg_snapshots import PygSnapshots, pyg_name
from engine.errors import InputError
from engine.plan.random import EVALUATION_EPOCH
from engine.state.placement import Placement
from engine.training.adam import Adam
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from engine.training.snapshots.snapshot_stages import SnapshotStages
from tests.support import DEVICES
from tests.training.helpers import MODES, assert_exact, in_mode
from tests.training.sequences import MODELS, SEQUENCES, changing, sliding, snapshot_trainer, two_epochs

EVERY_MODEL_AND_TASK = pytest.mark.parametrize(
    ("model", "task"), [(model, task) for model in MODELS for task in SEQUENCES]
)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kernels", ["fused", "reference"])
@EVERY_MODEL_AND_TASK
def test_outputs_and_gradients_match_pygs_layers(monkeypatch, device, kernels, model, task):
    trainer = snapshot_trainer(SEQUENCES[task](), model, device=device, kernels=kernels, replay="off")
    dataset, names = trainer.dataset, [name for name, _ in trainer.model.named_parameters()]
    # Of a node's several self-loops PyG keeps the last on the CPU, and any one on a GPU.
    on_cpu = dataclasses.replace(trainer.config, device="cpu")
    peer = PygSnapshots(dataset, on_cpu, trainer.model.state_dict(), torch.float64)
    gradients = []
    monkeypatch.setattr(
        Adam, "step", lambda _, given: gradients.append([item.to("cpu", copy=True) for item in given])
    )

    steps = dataset.train[:12]
    losses = trainer.train(steps, epoch=3).values
    for step, loss, ours in zip(steps, losses, gradients, strict=True):
        expected = peer.outputs(step, epoch=3)[1]
        assert loss == pytest.approx(expected.item(), abs=1e-5)
        weights = [peer.model.get_parameter(pyg_name(name)) for name in names]
        for name, got, wanted in zip(names, ours, torch.autograd.grad(expected, weights), strict=True):
            assert (got - wanted.view_as(got)).norm() <= 1e-4 * wanted.norm() + 1e-7, name

    for step, got in zip(dataset.test, trainer.evaluate(dataset.test).batches, strict=True):
        expected = peer.outputs(step, EVALUATION_EPOCH)[task == "signals"]
        got = got[1].sum() / got[0].sum() if task == "signals" else got  # sums of squared errors, and counts
        np.testing.assert_allclose(got, expected.detach().cpu(), atol=1e-5)


@functools.cache
def baseline(model, task):
    return two_epochs(snapshot_trainer(SEQUENCES[task](), model, strategy="serial", kernels="reference"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "options",
    [
        {"strategy": "serial", "placement": "host"},
        {"strategy": "dedup"},
        {"strategy": "prefetch", "depth": 1, "kernels": "reference", "placement": "host"},
        {"strategy": "lookahead", "depth": 0},
        {"strategy": "lookahead", "depth": 8, "placement": "host", "threads": 2},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
@EVERY_MODEL_AND_TASK
@pytest.mark.pairwise
def test_every_strategy_trains_the_model_that_serial_does(monkeypatch, mode, options, model, task):
    first, second, validation = baseline(model, task)
    trainer = snapshot_trainer(SEQUENCES[task](), model, **options, **in_mode(mode, monkeypatch))
    got = two_epochs(trainer)
    assert_exact(got[0], first)
    np.testing.assert_allclose(got[1], second, atol=5e-4)
    np.testing.assert_allclose(got[2], validation, atol=5e-3)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("model", "depth"), [("tgcn", 1), ("evolvegcn", 0), ("dysat", 3)])
def test_random_delays_in_every_stage_change_no_bit(monkeypatch, mode, model, depth):
    options = {"depth": depth, "placement": "host", **in_mode(mode, monkeypatch)}
    expected = two_epochs(snapshot_trainer(changing(), model, **options))
    chance, run = random.Random(depth), SnapshotStages.run

    def late_run(self, stage, batch):
        if chance.random() < 0.05:
            torch.cuda._sleep(int(2e7)) if options["device"] == "cuda" else time.sleep(0.015)
        run(self, stage, batch)

    monkeypatch.setattr(SnapshotStages, "run", late_run)
    for got, wanted in zip(two_epochs(snapshot_trainer(changing(), model, **options)), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("model", ["tgcn", "evolvegcn"])
def test_a_full_cache_keeps_its_first_entries(monkeypatch, mode, model):
    options = {"dim": 64, **in_mode(mode, monkeypatch)}
    trainer = snapshot_trainer(sliding(), model, cache=1, **options)
    fitting = 2**20 // (4 * 64 * sliding().nodes)
    first, second = (trainer.train(trainer.dataset.train, epoch) for epoch in range(2))
    assert 0 < fitting < first.traffic.aggregations == second.traffic.aggregations + fitting
    assert second.snapshots["cached"].tolist() == [1] * fitting + [0] * second.traffic.aggregations
    uncached = two_epochs(snapshot_trainer(sliding(), model, cache=0, **options))
    np.testing.assert_array_equal(second.values, uncached[1])


def test_dedup_sends_each_snapshot_once_and_by_the_shorter_way():
    serial, dedup = (
        (trainer := snapshot_trainer(changing(), "tgcn", strategy=name)).train(trainer.dataset.train, 0)
        for name in ("serial", "dedup")
    )
    steps = len(serial.values)
    assert serial.snapshots["sent"].tolist() == ["whole"] * 3 * steps
    assert serial.traffic.aggregations == serial.traffic.aggregations_requested == 3 * steps
    assert serial.traffic.bytes_moved == serial.traffic.bytes_requested == dedup.traffic.bytes_requested
    sent = dedup.snapshots.set_index("snapshot")
    assert sent.index.tolist() == list(range(steps + 2)) and dedup.traffic.aggregations == steps + 2
    assert sent.index[sent["sent"] == "whole"].tolist() == sorted({*range(0, steps + 2, 7), 9, 10})
    assert (sent["shared"][sent["sent"] == "difference"] > 0.9).all()
    assert (sent["bytes"] <= sent["whole_bytes"]).all()


def test_a_later_epoch_of_t_gcn_moves_no_edges():
    result = engine.train(sliding(), model="T-GCN", dim=8, epochs=2, device="cpu")
    assert [epoch.bytes_moved > 0 for epoch in result.epochs] == [True, False]
    assert (result.config.model, result.config.window, result.test_mse) == ("tgcn", sliding().window, None)


@pytest.mark.parametrize("model", MODELS)
def test_what_comes_after_a_step_changes_none_of_its_scores(model):
    sequence = sliding()
    step = 70
    last = sequence.link_bounds()[step, 1] - 1
    changed = dataclasses.replace(sequence, src=sequence.src.copy())
    changed.src[last:] = (sequence.src[last:] + 1) % sequence.nodes
    before, after = (
        snapshot_trainer(s, model).evaluate(range(step, step + 1)).values for s in (sequence, changed)
    )
    np.testing.assert_allclose(before[:, :-1], after[:, :-1], atol=1e-6)
    assert abs(before[:, -1] - after[:, -1]).max() > 1e-4


def test_signals_reach_the_kernels_as_rows_of_float32_however_they_were_given():
    by_node = np.random.default_rng(0).random((changing().nodes, changing().snapshots))
    dataset = SnapshotDataset(dataclasses.replace(changing(), signals=by_node.T[..., None]), 3)
    for placed in dataset.signals(Placement(torch.device("cpu"), on_host=False)):
        assert placed.is_contiguous() and placed.dtype == torch.float32


@pytest.mark.gpu
@pytest.mark.parametrize("model", MODELS)
def test_device_memory_does_not_grow_with_the_number_of_snapshots(model):
    def peak(snapshots):
        gc.collect()  # or the last trainer's memory might be freed while this one's is counted
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        cache = {} if model == "dysat" else {"cache": 1}
        two_epochs(
            snapshot_trainer(changing(snapshots, 8000), model, device="cuda", placement="host", **cache)
        )
        return torch.cuda.max_memory_allocated() - held

    peak(60)  # cuBLAS keeps the workspaces that it makes now
    assert peak(600) <= 1.02 * peak(60)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": "tgn", "window": "7d"}, "--window has no meaning for tgn"),
        ({"model": "tgcn", "batch_size": 50}, "--batch-size has no meaning for tgcn"),
        ({"model": "dysat", "cache": 5}, "--cache has no meaning for dysat"),
        ({"model": "tgn"}, "--model"),
        ({"model": "tgcn", "window": 100}, "--window"),
        ({"model": "tgcn", "snapshots": 60}, "80 snapshots, too few to train on 60 a step"),
    ],
)
def test_a_combination_with_no_meaning_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        engine.train(changing(), **options)


def test_one_comparison_takes_both_kinds_of_model(tmp_path):
    options = {"strategy": ["serial", "dedup"], "dim": 8, "steps": 3, "repeats": 2, "device": "cpu"}
    engine.compare("communities", model=["tgn", "tgcn"], window=1000, **options).save(tmp_path / "p.dgnn")
    runs = engine.load_profile(tmp_path / "p.dgnn").runs
    assert [(run.label, run.baseline, run.matches, len(run.snapshots)) for run in runs] == [
        ("serial, tgn", 0, True, 0),
        ("dedup, tgn", 0, True, 0),
        ("serial, tgcn", 2, True, 12),
        ("dedup, tgcn", 2, True, 6),
    ]
    assert runs[3].spans.groupby("stage")["bytes"].sum()["fetch"] == runs[3].traffic.bytes_moved
    assert (runs[3].events, runs[3].config.stride) == (3 * 250, "250")
