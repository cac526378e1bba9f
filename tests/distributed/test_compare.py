import json

import pytest

import engine
from engine.analysis.simulate.shares import ShareCounter
from engine.strategies.named import named_strategy, strategy_label
from tests.support import ROOT, dgnn


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    out = tmp_path_factory.mktemp("workers") / "p.dgnn"
    options = (
        "--workers 1,2 --strategy serial,hierarchical --depth 1 --dim 8 --steps 4 --repeats 2 --device cpu"
    )
    result = dgnn("compare", "hubs", *options.split(), "--accuracy-steps=8", "--json", "--out", out)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["runs"], engine.load_profile(out)


def test_runs_of_one_and_two_workers_share_a_baseline(compared):
    runs, profile = compared
    assert [(run["label"], run["baseline"], run["exact"]) for run in runs] == [
        ("serial, workers 1", 0, True),
        ("hierarchical d=1 (inexact), workers 1", 0, False),
        ("serial, workers 2", 0, True),
        ("hierarchical d=1 (inexact), workers 2", 0, False),
    ]
    assert runs[2]["matches"] and [run["row_bytes_sent"] > 0 for run in runs] == [False, False, True, True]
    assert [run["chunks"] in (1, 2, 4, 8) for run in runs] == [False, True, False, True]
    assert profile.command.startswith("dgnn compare hubs ") and "--workers=1,2" in profile.command


def test_an_inexact_run_has_its_cost_in_accuracy(compared):
    serial, late, exact, late_on_two = compared[1].runs
    assert (serial.ap_cost, exact.ap, late.ap_steps) == (None, None, 8)
    assert late.ap_cost == serial.ap - late.ap != 0
    assert late_on_two.ap == pytest.approx(late.ap, abs=1e-3)


def test_workers_spans_share_one_clock(compared):
    run = compared[1].runs[2]
    assert run.spans["span"].tolist() == list(range(len(run.spans))) and run.spans["start_ns"].min() == 0
    # No worker's sum of gradients can end before the other's has begun.
    syncs = run.spans[run.spans["stage"] == "sync"].groupby("batch")
    assert syncs.size().tolist() == [2] * 4 and (syncs["end_ns"].min() > syncs["start_ns"].max()).all()
    worker = run.spans["worker"].to_numpy()
    assert (worker[run.waits["span"]] == worker[run.waits["waits_for"]]).all()


@pytest.mark.parametrize(
    ("suffix", "marks"), [("nvtxt", "sync, worker 1"), ("json", "sync, worker 1"), ("csv", ",sync,1,")]
)
def test_exports_keep_the_workers_apart(compared, tmp_path, suffix, marks):
    engine.export(compared[1], tmp_path / f"out.{suffix}")
    assert marks in (tmp_path / f"out.{suffix}").read_text(encoding="utf-8")


def test_workers_agree_on_autos_choice_and_run_a_users_strategy():
    options = {"dim": 8, "steps": 4, "repeats": 2, "device": "cpu", "depth": 1}
    strategies = ["auto", named_strategy(str(ROOT / "examples" / "early_write.toml"))]
    profile = engine.compare("hubs", strategy=strategies, workers=[1, 2], **options)
    assert [(run.config.workers, run.matches) for run in profile.runs] == [(n, True) for n in (1, 1, 2, 2)]
    assert profile.runs[2].label == f"auto: {strategy_label(profile.runs[2].config)}, workers 2"

    # The simulator counts what the collectives would, from the plan alone.
    one, two = profile.runs[1::2]
    counter = ShareCounter(engine.load_graph("hubs"), one)
    assert counter.count(two.definition, 2).rows == pytest.approx(two.traffic.rows_updated / 2 / 4, rel=0.03)
    assert engine.predict(profile, run=1, workers=2).based_on is one


def test_scale_prints_what_was_measured_beside_what_one_worker_predicts(tmp_path):
    options = ("--workers=2", "--steps=4", "--dim=8", "--device=cpu", "--budget=1", "--link=pcie", "--json")
    printed = json.loads(dgnn("scale", "communities", *options, "--out", tmp_path / "p.dgnn").stdout)
    runs, rows = engine.load_profile(tmp_path / "p.dgnn").runs, printed["rows"]
    assert [row["measured_ms_per_step"] for row in rows] == [run.ms_per_step for run in runs] + [None] * 5
    assert runs[0].config.threads == runs[1].config.threads and printed["verdict"].startswith("Simulated")
    assert (
        rows[1]["predicted_ms_per_step"]
        == engine.predict(tmp_path / "p.dgnn", run=0, workers=2, link="pcie").ms_per_step
    )
