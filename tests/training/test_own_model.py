import runpy
import sys

import numpy as np
import pytest
import torch

import engine
from engine.models.tgn import TGN
from tests.support import DEVICES, ROOT
from tests.training.helpers import SMALL, assert_exact, epoch_losses, random_events, random_graph, trainer_for

EXAMPLE = ROOT / "examples" / "decaying_memory.py"


def test_the_example_is_exact_under_each_strategy_as_a_file_or_a_class():
    graph, as_class = random_graph(), runpy.run_path(str(EXAMPLE))["DecayingMemory"]
    serial = epoch_losses(graph, model=f"{EXAMPLE}:DecayingMemory", strategy="serial")
    for strategy in ("microbatch", "lookahead"):
        assert_exact(epoch_losses(graph, model=as_class, strategy=strategy, chunks=2), serial)


def test_the_example_learns():
    options = {**SMALL, "batch_size": 200, "learning_rate": 1e-2, "epochs": 1}
    assert engine.train("repeats", model=f"{EXAMPLE}:DecayingMemory", **options).test_ap > 0.6


def test_a_models_file_may_import_one_beside_it_but_not_start_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "beside_model.py").write_text(EXAMPLE.read_text())
    (script := tmp_path / "mine.py").write_text("from beside_model import *\n")
    assert (
        len(engine.train(random_graph(100), model=f"{script}:DecayingMemory", steps=2, **SMALL).losses) == 2
    )
    script.write_text("from beside_model import *\nengine.train('hubs', model=DecayingMemory)\n")
    with pytest.raises(engine.InputError, match=r"mine\.py starts a run when it is imported"):
        engine.train(random_graph(100), model=f"{script}:DecayingMemory", **SMALL)


def test_two_classes_of_one_name_are_not_taken_for_one():
    with pytest.raises(engine.InputError, match="classes of one name"):
        engine.compare("hubs", model=[runpy.run_path(str(EXAMPLE))["DecayingMemory"] for _ in range(2)])


class Aged(TGN):
    def embed(self, roots):
        return super().embed(roots._replace(memory=roots.memory + self.time_code(roots.age)))


class AgedInPlace(TGN):
    def embed(self, roots):
        roots.memory.add_(self.time_code(roots.age))
        return super().embed(roots)


class OtherNorm(TGN):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.attention.norm = torch.nn.RMSNorm(self.dim)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", [Aged, AgedInPlace, OtherNorm])
def test_what_a_subclass_changes_reaches_the_fused_kernels(model, device):
    fused, reference = (
        epoch_losses(random_graph(), model=model, kernels=kernels, device=device)
        for kernels in ("fused", "reference")
    )
    assert_exact(fused, reference)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["scorer.source", "scorer.score", "attention.norm", "attention.query"])
def test_a_hook_on_a_layer_is_called(name, device):
    trainer, calls = trainer_for(random_graph(100), device=device, replay="off"), []
    trainer.model.get_submodule(name).register_forward_hook(lambda *_: calls.append(name))
    assert len(trainer.train(trainer.dataset.train, epoch=0).values) == len(calls) > 0


class Tuned(TGN):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.frequencies = torch.nn.Parameter(self.frequencies.clone())


@pytest.mark.parametrize("device", DEVICES)
def test_learnable_frequencies_get_their_whole_gradient(device):
    graph = engine.load_graph((*random_events(300, 30)[:2], np.arange(300)))
    options = {"learning_rate": 0, "dropout": 0, "time_scale": 10, "device": device}
    trainer = trainer_for(graph, model=Tuned, **options)
    trainer.train(range(20), epoch=0)
    trainer.stages._optimiser.reset()
    memory, frequencies = trainer.stages.memory.rows.clone(), trainer.model.frequencies.data

    def loss(change):
        trainer.stages.memory.rows.copy_(memory)
        frequencies[0] += change
        value = trainer.train(range(20, 40), epoch=0).values.item()
        frequencies[0] -= change
        return value

    loss(0)
    gradient = (
        10 * trainer.stages.learned_state()["mean.frequencies"][0].item()
    )  # Adam's mean is a tenth of it
    assert gradient == pytest.approx((loss(5e-4) - loss(-5e-4)) / 1e-3, rel=0.05) and abs(gradient) > 1e-3
    trained = engine.train(graph, model=Tuned, steps=3, **SMALL | {"device": device}).model
    assert (trained.weights["frequencies"] < 0).any(), "the lowest should have been moved past 0"


class OwnScorer(TGN):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.scorer = torch.nn.Bilinear(self.dim, self.dim, 1)


class OwnProjection(TGN):
    def node_projection(self, features):
        return features


class FewFrequencies(TGN):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.frequencies = torch.ones(3)


class Narrow(engine.MemoryModel):
    def update(self, rows):
        return rows.memory[:, :3]


class Idle(engine.MemoryModel):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Narrow, r"`update` of .*Narrow must return .*, 12\).*, not .*, 3\)"),
        (OwnScorer, "OwnScorer defines `scorer`, which is the name of a layer that the engine adds"),
        (OwnProjection, "defines `node_projection`"),
        (FewFrequencies, "`frequencies` of FewFrequencies must be a float32 tensor of 12"),
        (Idle, "has no `update` method"),
        (np.ndarray, "not a subclass of engine.MemoryModel"),
        ("missing.py:Model", "there is no file missing.py"),
        ("no_such_module:Model", "No module named"),
        (f"{EXAMPLE}:Other", "defines no Other"),
        ("tgm", "Did you mean 'tgn'"),
    ],
)
def test_a_model_that_cannot_run_is_refused(model, message):
    with pytest.raises(engine.InputError, match=message):
        engine.train(random_graph(100), model=model, **SMALL)
