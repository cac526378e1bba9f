import runpy
import sys

import numpy as np
import pytest

import engine
from tests.support import ROOT
from tests.training.helpers import SMALL, assert_exact, epoch_losses, random_graph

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


class Narrow(engine.MemoryModel):
    def update(self, rows):
        return rows.memory[:, :3]


class Idle(engine.MemoryModel):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Narrow, r"`update` of .*Narrow must return .*, 12\).*, not .*, 3\)"),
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
