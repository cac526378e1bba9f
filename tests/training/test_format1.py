"""Checkpoints that format 1 wrote. They must open, score and resume for ever, so never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

import engine
from engine.training.events.event_stages import EventStages
from engine.training.snapshots.snapshot_stages import SnapshotStages
from engine.training.trainer import Trainer

FORMAT_1 = Path(__file__).parent / "format1"
TIED = FORMAT_1 / "tied"
RECORDED = json.loads((TIED / "expected.json").read_text())


@pytest.mark.parametrize("name", ["stale", "hierarchical", "lookahead", "tgcn"])
def test_without_ties_it_resumes_and_scores_as_it_did(tmp_path, name):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    expected, graph = json.loads((FORMAT_1 / "expected.json").read_text())[name], FORMAT_1 / "events.csv"
    scores = engine.load_model(folder).score(graph, device="cpu")["score"]
    np.testing.assert_allclose(scores[-20:], expected["scores"], rtol=0, atol=1e-5)
    resumed = engine.train(graph, checkpoint=folder, resume=True, epochs=2)
    np.testing.assert_allclose(resumed.losses, expected["losses"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", ["lookahead", "stale", "workers", "late"])
def test_a_model_of_tied_times_scores_an_untied_graph_as_it_did(name):
    scored = engine.load_model(TIED / name).score(TIED / "untied.csv", device="cpu")
    np.testing.assert_allclose(scored["score"][-20:], RECORDED[name]["scores"], rtol=0, atol=1e-5)
    assert "could not be checked" in scored.attrs["warnings"][-1]


def resume(monkeypatch, folder, name, graph, **options):
    """The result, and the (epoch, event) pairs that it trained on after resuming."""
    trained, segment = [], Trainer.train_segment

    def watching(self, steps, epoch, on_progress):
        items = self.dataset.train[steps.start * self.batch_size : steps.stop * self.batch_size]
        if isinstance(self.stages, SnapshotStages):
            items = np.r_[tuple(map(self.dataset.links_after, items))].tolist()
        trained.extend((epoch, event) for event in items)
        return segment(self, steps, epoch, on_progress)

    monkeypatch.setattr(Trainer, "train_segment", watching)
    shutil.copytree(TIED / name, folder, dirs_exist_ok=True)
    result = engine.train(TIED / f"{graph}.csv", checkpoint=folder, resume=True, **options)
    recorded = RECORDED[name]["losses"]
    np.testing.assert_allclose(result.losses[: len(recorded)], recorded, rtol=0, atol=1e-6)
    return result, trained


def events(epoch, start, stop):
    return [(epoch, event) for event in range(start, stop)]


@pytest.mark.parametrize(
    ("name", "graph", "expected"),
    [
        ("lookahead", "fives", events(0, 56, 140) + events(1, 0, 140) + events(2, 0, 140)),
        ("stale", "fives", events(0, 56, 140) + events(1, 0, 140) + events(2, 0, 140)),
        # Format 1 trained on 140 events, which divided a time. Now it is 120.
        ("early", "forties", events(1, 32, 120) + events(2, 0, 120)),
        ("late", "forties", events(2, 0, 120)),
        ("tgcn", "fives", events(1, 84, 140) + events(2, 36, 140)),
    ],
)
def test_a_run_stopped_within_a_time_skips_and_repeats_no_event(monkeypatch, tmp_path, name, graph, expected):
    result, trained = resume(monkeypatch, tmp_path, name, graph, epochs=3)
    assert trained == expected
    assert len(result.epochs) == 3 and result.config.time_scale == (None if name == "tgcn" else 1)
    again = engine.train(TIED / f"{graph}.csv", checkpoint=tmp_path, resume=True, epochs=4)
    assert again.losses[: len(result.losses)] == result.losses and len(again.epochs) == 4
    assert trained[len(expected) :] == [(3, event) for epoch, event in expected if epoch == 2]


@pytest.mark.parametrize("name", ["lookahead", "stale"])
def test_memory_goes_on_as_todays_rules_would_have_left_it(monkeypatch, tmp_path, name):
    """The first step after resuming has the loss that it has in a run which never moves those weights."""
    result, _ = resume(monkeypatch, tmp_path, name, "fives", steps=8)
    build, state = EventStages.restart, load_file(next((TIED / name).glob("state0-*")))

    def with_saved_weights(self):
        build(self)
        self.model.load_state_dict({key: state[f"weight.{key}"] for key in self.model.state_dict()})

    monkeypatch.setattr(EventStages, "restart", with_saved_weights)
    frozen = engine.train(TIED / "fives.csv", **vars(result.config) | {"learning_rate": 0})
    assert result.losses[7] == pytest.approx(frozen.losses[7], abs=1e-7)


def test_workers_resume_within_a_time(monkeypatch, tmp_path):
    result, _ = resume(monkeypatch, tmp_path, "workers", "fives", epochs=1)
    assert (len(result.losses), len(result.epochs), result.config.workers) == (18, 1, 2)


def test_scores_that_ties_had_leaked_into_are_taken_again(monkeypatch, tmp_path):
    recorded = json.loads((TIED / "early" / "checkpoint.json").read_text())["training"]["result"]
    result, trained = resume(monkeypatch, tmp_path, "early", "forties", epochs=1)
    assert not trained and result.epochs[0].val_ap == recorded["val_ap"] != result.val_ap
    assert result.test_ap != recorded["test_ap"] and "scored again" in str(result.warnings)
    # Having been saved again, the model knows its times.
    with pytest.raises(engine.InputError, match="in another unit"):
        graph = engine.load_graph(TIED / "forties.csv")
        engine.load_model(tmp_path).score(
            (graph.src, graph.dst, graph.times * 1000), edge_features=graph.edge_features
        )


def test_a_run_on_too_few_times_goes_on_by_steps(monkeypatch, tmp_path):
    with pytest.raises(engine.InputError, match=r"too few distinct times.*--steps"):
        resume(monkeypatch, tmp_path, "two-times", "hundreds", epochs=2)
    result, trained = resume(monkeypatch, tmp_path, "two-times", "hundreds", steps=20, epochs=2)
    assert (trained, result.test_ap) == (events(1, 0, 16), None)
