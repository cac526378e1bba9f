import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
import torch

import engine
from engine.errors import TrainingError
from engine.models.jodie import JODIE
from engine.training.checkpoint import folder as checkpoint_folder
from engine.training.checkpoint.checkpointer import Checkpointer
from tests.support import ROOT
from tests.training.helpers import MODES, SMALL, in_mode, random_graph

GRAPH = random_graph(events=500, nodes=40)  # 18 steps an epoch
SNAPSHOTS = {"dim": 12, "threads": 1, "device": "cpu", "window": 40, "stride": 20, "snapshots": 2}


class PausedError(Exception):
    pass


def in_segments(monkeypatch, graph, folder, **options):
    """Train with a stop after every checkpoint, and a new trainer for what follows."""
    save = Checkpointer.save

    def save_and_stop(self, result):
        save(self, result)
        raise PausedError

    with monkeypatch.context() as patch:
        patch.setattr(Checkpointer, "save", save_and_stop)
        for stops in range(100):
            try:
                return engine.train(
                    graph, checkpoint=folder, checkpoint_every=0, resume=True, **options
                ), stops
            except PausedError:
                pass


def outcome(result):
    epochs = [(epoch.loss, epoch.val_ap, epoch.val_mse) for epoch in result.epochs]
    weights = {name: value.tolist() for name, value in result.model.weights.items()}
    return result.losses, epochs, result.best_epoch, result.test_ap, result.test_mse, weights


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("model", "strategy"),
    [
        ("tgn", "lookahead"),
        ("tgn", "stale"),
        ("jodie", "hierarchical"),
        ("apan", "stale"),
        ("apan", "lookahead"),
    ],
)
@pytest.mark.pairwise
def test_a_run_resumed_at_every_checkpoint_is_the_run_without_any(
    tmp_path, monkeypatch, model, strategy, mode
):
    options = {
        **SMALL,
        **in_mode(mode, monkeypatch),
        "model": model,
        "strategy": strategy,
        "chunks": 2,
        "epochs": 2,
    }
    if options["device"] == "cuda":  # its plan buffers are longer, and an epoch must have several
        options["batch_size"] = 8
    resumed, stops = in_segments(monkeypatch, GRAPH, tmp_path, **options)
    whole = engine.train(GRAPH, **options)
    assert stops > 2
    assert outcome(resumed) == outcome(whole)
    assert outcome(engine.train(GRAPH, checkpoint=tmp_path / "on", checkpoint_every=0, **options)) == outcome(
        whole
    )
    assert [epoch.bytes_moved for epoch in resumed.epochs] == [epoch.bytes_moved for epoch in whole.epochs]
    assert sorted(path.name.partition("-")[0] for path in tmp_path.glob("*-*")) == ["live", "model", "state0"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("model", ["tgcn", "evolvegcn", "dysat"])
def test_a_snapshot_run_resumes_too(tmp_path, monkeypatch, model, mode):
    options = {**SNAPSHOTS, **in_mode(mode, monkeypatch), "model": model, "epochs": 2, "stride": 14}
    resumed, stops = in_segments(monkeypatch, GRAPH, tmp_path, **options)
    assert stops > 2
    assert outcome(resumed) == outcome(engine.train(GRAPH, **options))


@pytest.mark.parametrize("mode", ["cpu", "rehearsed"])
@pytest.mark.parametrize("strategy", ["serial", "hierarchical", "lookahead", "stale"])
def test_more_steps_go_on_from_wherever_the_last_ended(tmp_path, monkeypatch, strategy, mode):
    options = {**SMALL, **in_mode(mode, monkeypatch), "strategy": strategy, "chunks": 2, "depth": 3}
    for steps in (1, 2, 7, 17, 18, 23):
        resumed = engine.train(GRAPH, checkpoint=tmp_path, resume=True, steps=steps, **options)
    whole = engine.train(GRAPH, steps=23, **options)
    # Without a checkpoint the last plan buffer is cut short, and so padded otherwise.
    np.testing.assert_allclose(resumed.losses, whole.losses, rtol=0, atol=0 if mode == "cpu" else 1e-6)


class Dropping(JODIE):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.norm.bias = self.drift.bias  # tied

    def embed(self, roots):
        return torch.nn.functional.dropout(super().embed(roots), 0.5, self.training)


def test_a_users_model_keeps_its_place_in_torchs_generator_and_must_be_named(tmp_path, monkeypatch):
    torch.manual_seed(3)
    resumed, _ = in_segments(monkeypatch, GRAPH, tmp_path, model=Dropping, epochs=1, **SMALL)
    torch.manual_seed(3)
    assert resumed.losses == engine.train(GRAPH, model=Dropping, epochs=1, **SMALL).losses
    for opening in (
        lambda: engine.load_model(tmp_path),
        lambda: engine.train(GRAPH, checkpoint=tmp_path, resume=True),
    ):
        with pytest.raises(engine.InputError, match=r"--model FILE\.py:Dropping"):
            opening()
    assert len(engine.load_model(tmp_path, Dropping).score(GRAPH, device="cpu")) == 500


@pytest.fixture
def saved(tmp_path):
    engine.train(GRAPH, checkpoint=tmp_path / "run", steps=5, **SMALL)
    return tmp_path / "run"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_options_come_from_the_checkpoint_and_a_probes_choice_stays(tmp_path):
    first = engine.train(GRAPH, checkpoint=tmp_path, steps=5, **SMALL | {"strategy": "auto"})
    for options in ({"strategy": "auto", "steps": 6}, {"strategy": "auto", "steps": 7}, {"epochs": 1}):
        later = engine.train(GRAPH, checkpoint=tmp_path, resume=True, **options)
    assert (later.config.strategy, later.config.depth) == (first.config.strategy, first.config.depth)
    assert later.losses[:5] == first.losses
    assert (len(later.losses), later.config.dim, len(later.epochs), later.warnings) == (18, 12, 1, [])


def test_a_change_that_moves_rounding_is_warned_of(saved):
    result = engine.train(GRAPH, checkpoint=saved, resume=True, steps=6, kernels="reference")
    assert result.warnings == [
        "The run was saved with --kernels fused, so its losses may now differ by rounding."
    ]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (GRAPH, {"resume": False}, "holds a checkpoint already. Add --resume"),
        (GRAPH, {"seed": 1}, "has --seed 0, which resuming cannot change"),
        (GRAPH, {"workers": 2}, "has --workers 1"),
        (GRAPH, {"strategy": "stale"}, "has --strategy lookahead"),
        (GRAPH, {"model": "tgcn"}, "has --model tgn, not tgcn"),
        (GRAPH, {"checkpoint": None}, "need a folder"),
        (random_graph(events=501, nodes=40), {}, "fingerprint"),
        (random_graph(events=500, nodes=40, edge_features=4), {}, "trained with 5 edge features"),
        (engine.load_graph(GRAPH, random_edge_features=5), {}, "other feature values"),
    ],
)
def test_what_would_spoil_a_run_is_refused_and_loses_nothing(saved, graph, options, message):
    before = contents(saved)
    with pytest.raises(engine.InputError, match=message):
        engine.train(graph, **{"checkpoint": saved, "resume": True, "steps": 9, **options})
    assert contents(saved) == before


def test_a_run_cannot_have_some_epochs_evaluated_and_others_not(saved):
    evaluated = engine.train(GRAPH, checkpoint=saved.with_name("evaluated"), epochs=1, **SMALL)
    with pytest.raises(engine.InputError, match="Raise --epochs instead"):
        engine.train(
            GRAPH, checkpoint=saved.with_name("evaluated"), resume=True, steps=len(evaluated.losses) + 1
        )
    engine.train(GRAPH, checkpoint=saved, resume=True, steps=20)
    with pytest.raises(engine.InputError, match="Resume it with --steps"):
        engine.train(GRAPH, checkpoint=saved, resume=True, epochs=3)


def test_two_runs_cannot_share_a_folder_and_users_files_stay(saved, monkeypatch):
    monkeypatch.setattr(checkpoint_folder, "_LOCK_SECONDS", 0.05)
    with (
        checkpoint_folder.lock_folder(saved),
        pytest.raises(engine.InputError, match="Another run is writing"),
    ):
        engine.train(GRAPH, checkpoint=saved, resume=True)
    (saved / "model.safetensors").write_text("mine")
    engine.train(GRAPH, checkpoint=saved, resume=True, steps=6)
    assert (saved / "model.safetensors").read_text() == "mine"
    assert len({path.stat().st_mode for path in saved.glob("*.safetensors")}) == 1


def test_a_private_checkpoint_stays_private(saved):
    for path in saved.iterdir():
        path.chmod(0o600)
    engine.train(GRAPH, checkpoint=saved, resume=True, steps=6)
    assert {path.stat().st_mode & 0o777 for path in saved.glob("[!.]*")} == {0o600}


@pytest.mark.parametrize("damage", ["cut", "flipped", "gone"])
@pytest.mark.parametrize("pattern", ["checkpoint.json", "model-*", "state0-*"])
def test_any_damage_is_found(saved, pattern, damage):
    (path,) = saved.glob(pattern)
    data = bytearray(path.read_bytes())
    data[data.index(b'"seed": 0') + 8 if pattern.endswith("json") else -1] ^= 1
    path.write_bytes(data if damage == "flipped" else data[:-9])
    if damage == "gone":
        path.unlink()
    with pytest.raises(engine.InputError, match=r"no checkpoint\.json|Cannot read the checkpoint"):
        engine.load_model(saved)
        engine.train(GRAPH, checkpoint=saved, resume=True)


def test_a_newer_format_asks_for_an_upgrade(saved):
    (saved / "checkpoint.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(engine.InputError, match=r"format 3.*Upgrade"):
        engine.load_model(saved)


def test_a_full_disk_leaves_the_last_checkpoint(saved):
    before, limits = contents(saved), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(engine.InputError, match=r"Cannot write .*too large"):
            engine.train(GRAPH, checkpoint=saved, resume=True, steps=9)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(saved) == before


def test_weights_that_are_not_finite_are_never_saved(saved, monkeypatch):
    before = contents(saved)
    monkeypatch.setattr("engine.training.adam.Adam.step", lambda self, _: self._weights[0].data.fill_(np.nan))
    with pytest.raises(TrainingError, match="not finite after step 6"):
        engine.train(GRAPH, checkpoint=saved, resume=True, steps=6)
    assert contents(saved) == before


def test_after_kill_9_at_random_moments_every_file_opens_and_the_losses_are_the_same(tmp_path):
    command = [sys.executable, "-m", "tests.training.killing", tmp_path]
    settings = {**os.environ, "NUMBA_THREADING_LAYER": "workqueue"}  # which survives a fork
    found = json.loads(
        subprocess.run(command, cwd=ROOT, env=settings, stdout=subprocess.PIPE, check=True).stdout
    )
    assert len(found["steps_at_kills"]) == 20
    assert len(set(found["steps_at_kills"])) > 5
    assert found["profiles_opened"] == 20
    assert found["resumed"] == found["whole"]
