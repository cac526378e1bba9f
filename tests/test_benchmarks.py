"""The benchmarks of traces measure what they say, and the example is one that `dgnn record` can help."""

import sys

import pytest

from benchmarks.advice import Outcome
from benchmarks.generated_trace import write_trace
from engine.analysis.trace.advice import Advice
from engine.analysis.trace.explain import explain_trace
from engine.interop.import_trace import import_trace
from engine.measure.record_command import record_command
from tests.support import ROOT


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # OpenMP crawls where other tests hold the cores


def test_the_generated_trace_has_a_real_size_and_every_change_applies(tmp_path):
    file = tmp_path / "trace.json"
    events = write_trace(file, 10_000)
    assert events == file.read_text().count('"ph"') >= 10_000
    assert 200 < file.stat().st_size / events < 250
    found = explain_trace(import_trace(file))
    assert found.steps and found.obstacles == {}


@pytest.mark.parametrize(("loss", "error"), [(1.01, pytest.approx(0.25)), (1.2, None), (float("nan"), None)])
def test_a_prediction_counts_only_if_the_loss_is_right(loss, error):
    before, after = {"first_loss": 2.0, "loss": 1.0}, {"loss": loss, "ms_per_step": 4.0}
    outcome = Outcome("program", before, after, 0.0, Advice("no-sync", 5.0, 2.0, "", ""))
    assert (outcome.error, outcome.has_failed) == (error, error is None)


def test_the_example_is_told_of_its_loader(tmp_path):
    made = record_command([sys.executable, ROOT / "examples" / "train_gat.py"], tmp_path / "p.dgnn", steps=4)
    assert made.returncode == 0
    assert explain_trace(made.profile).verdict.startswith("The data loader is the bound")
