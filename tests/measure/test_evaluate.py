"""Evaluations on a tiny graph: their figures, resuming, and failures."""

import json
import statistics

import numpy as np
import pandas as pd
import pytest

import engine
from engine.analysis.evaluation import baseline_rows, model_rows
from engine.errors import InputError, TrainingError
from engine.measure import evaluate as evaluation
from engine.strategies.grid import expand_evaluation
from engine.util.options import flags
from tests.evaluation_profiles import made_up_evaluation
from tests.profiles import made_up_profile
from tests.support import dgnn

TINY = {"dim": 4, "epochs": 2, "threads": 1, "device": "cpu"}
TWO_SEEDS = {"model": "jodie", "seed": [0, 1], **TINY}


@pytest.fixture(autouse=True)
def no_collections(monkeypatch):
    """One over torch's objects takes longer than a tiny run."""
    monkeypatch.setattr(evaluation.gc, "collect", lambda: 0)


@pytest.fixture
def graph(tmp_path):
    chance, path = np.random.default_rng(0), tmp_path / "private" / "events.csv"
    path.parent.mkdir()
    ends = {name: chance.integers(0, 25, 300) for name in ("src", "dst")}
    pd.DataFrame({**ends, "time": range(300), "amount": chance.random(300)}).to_csv(path, index=False)
    return path


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "p.dgnn"


def stop(graph, out, at, **options):
    """Interrupt it in the second epoch of that run."""

    def interrupt(fraction, message):
        if message.startswith(f"Run {at} ") and "Epoch 2" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        engine.evaluate(graph, out=out, progress=interrupt, **options)


def files(out):
    return {
        path: path.read_bytes() for path in out.parent.rglob("*") if path.is_file() and path.name != ".lock"
    }


def test_a_row_is_the_mean_of_what_training_gives_for_its_seeds(graph, out):
    both = flags({**TWO_SEEDS, "pair_history": [False, True]})
    ended = dgnn("evaluate", graph, *both, "--out", out, "--json")
    plain, with_history = json.loads(ended.stdout)["rows"]
    assert (plain["label"], with_history["label"]) == ("jodie", "jodie, pair history")
    alone = [engine.train(graph, **TWO_SEEDS | {"seed": seed}) for seed in (0, 1)]
    assert plain["test_ap"] == statistics.mean(result.test_ap for result in alone)
    assert plain["test_ap_std"] == statistics.stdev(result.test_ap for result in alone)
    assert plain["test_mrr"] is None
    saved = engine.load_profile(out)
    assert saved.runs[0].validation == [epoch.val_ap for epoch in alone[0].epochs]
    assert "--no-pair-history --pair-history" in saved.command and list(out.parent.iterdir()) == [out]


def test_seconds_are_those_of_the_steps_up_to_the_best_epoch(graph, monkeypatch):
    def train(*arguments, **options):
        result = engine.train(*arguments, **options)
        for epoch, ms in zip(result.epochs, (10, 20, 40), strict=True):
            vars(epoch)["ms_per_step"] = ms
        result.best_epoch, result.setup_seconds = 1, 1000
        return result

    monkeypatch.setattr(evaluation, "fit", train)
    (row,) = model_rows(engine.evaluate(graph, model="jodie", batch_size=70, **TINY | {"epochs": 3}))
    assert row.figures["seconds_to_best"] == (pytest.approx(3 * 0.030), None)  # 210 events are 3 steps


def test_it_resumes_within_a_run_and_only_as_it_was_asked(graph, out):
    stop(graph, out, 2, **TWO_SEEDS)
    assert engine.load_profile(out).missing == 1
    before = files(out)
    for changes, cause in (
        ({"seed": [0, 1, 2]}, "--seed 0,1, not 0,1,2"),
        ({"rows": 290}, "another graph"),
        ({"features": ["amount"]}, "other features"),
        ({"resume": False}, "Add --resume"),
    ):
        with pytest.raises(InputError, match=cause):
            engine.evaluate(graph, out=out, **{"resume": True, **TWO_SEEDS, **changes})
    assert files(out) == before

    said = []
    resumed = engine.evaluate(
        graph, out=out, resume=True, progress=lambda _, now: said.append(now), **TWO_SEEDS
    )
    assert {now.partition(" (")[0] for now in said if "Epoch" in now} == {
        "Run 2 of 2, jodie, seed 1: Epoch 2"
    }
    assert [run.scores for run in resumed.runs] == [
        run.scores for run in engine.evaluate(graph, **TWO_SEEDS).runs
    ]
    assert list(files(out)) == [out]
    again = engine.evaluate(graph, out=out, resume=True, **TWO_SEEDS)
    assert [run.seconds for run in again.runs] == [run.seconds for run in resumed.runs]
    with pytest.raises(InputError, match="--dim 4, not 6"):
        engine.evaluate(graph, out=out, resume=True, **TWO_SEEDS | {"dim": 6})


@pytest.mark.parametrize("at", [1, 2])
def test_an_earlier_result_is_replaced_only_by_a_whole_one(graph, out, at):
    made_up_evaluation().save(out)
    earlier = out.read_bytes()
    stop(graph, out, at, **TWO_SEEDS)
    assert out.read_bytes() == earlier and out.with_name("p.partial.dgnn").exists() == (at == 2)
    engine.evaluate(graph, out=out, resume=True, **TWO_SEEDS)
    assert len(engine.load_profile(out).runs) == 2 and list(out.parent.iterdir()) == [out]


def test_a_failed_run_loses_no_other_and_no_path_is_kept(graph, out, monkeypatch):
    def train(*arguments, **options):
        if options["seed"] == 0:
            raise TrainingError(f"Something about {graph}")
        return engine.train(*arguments, **options)

    monkeypatch.setattr(evaluation, "fit", train)
    ended = dgnn("evaluate", graph, *flags(TWO_SEEDS), "--out", out, "--json")
    (row,) = json.loads(ended.stdout)["rows"]
    assert ended.returncode == 1 and row["seeds"] == [1] and row["test_ap_std"] is None
    assert "--resume" in ended.stderr and b"private" not in out.read_bytes()
    assert "The run jodie, seed 0 failed." in engine.load_profile(out).warnings

    monkeypatch.undo()
    mended = engine.evaluate(graph, out=out, resume=True, **TWO_SEEDS)
    assert not mended.missing and not any("failed" in warning for warning in mended.warnings)


def test_a_file_of_negatives_is_read_as_the_graph_is_and_kept_by_its_name(graph, out):
    events, negatives = pd.read_csv(graph), graph.with_name("hard.csv")
    events.set_axis(list("abcd"), axis=1).to_csv(graph, index=False)
    others = events.assign(dst=(events["dst"] + 1) % 25).set_axis(list("abcd"), axis=1)
    others.to_csv(negatives, index=False)
    options = {"model": "jodie", "columns": "src=a,dst=b,time=c", "eval_negatives": negatives, **TINY}
    profile = engine.evaluate(graph, out=out, **options)
    assert profile.metric == "mrr" and "test_mrr" in baseline_rows(profile)[0].figures
    assert b"hard.csv" in out.read_bytes() and b"private" not in out.read_bytes()
    others[::-1].to_csv(negatives, index=False)
    with pytest.raises(InputError, match="other features or negatives"):
        engine.evaluate(graph, out=out, resume=True, **options)


def test_a_forecast_is_scored_by_its_error_and_its_model_may_be_kept(tmp_path):
    options = TINY | {"epochs": 1, "save_models": tmp_path / "models"}
    profile = engine.evaluate("traffic", model="tgcn", snapshots=16, own_history=[False, True], **options)
    assert (profile.metric, profile.validation_metric) == ("rmse", "mse")
    assert [row.label for row in baseline_rows(profile)] == ["“last value”", "“mean”", "“linear map”"]
    kept = {
        path.name: engine.load_model(path).config.own_history for path in options["save_models"].iterdir()
    }
    assert kept == {"1-tgcn-no-own-history-seed-0": False, "2-tgcn-seed-0": True}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("--steps 5", "--epochs or --patience"),
        ("--eval-negatives random,historical", "Give one value"),
        ("--withhold 0,0.1", "Give one value"),
        ("--model tgn,tgcn", "each kind by itself"),
        ("--rows 2", "Give more events"),
        ("--seed a", "whole numbers"),
        ("--resume", "Add --out"),
        ("--format tex", "Did you mean"),
        ("--out notes.txt", "not a profile"),
        ("--out p.dgnn --resume", "no evaluation to resume"),
    ],
)
def test_mistakes_are_named(given, cause, graph, out):
    if "--out p.dgnn" in given:
        made_up_profile().save(out)
    out.with_name("notes.txt").write_text("mine")
    ended = dgnn("evaluate", graph, *given.replace("--out ", f"--out={out.parent}/").split())
    assert ended.returncode == 2 and cause in " ".join(ended.stderr.split())


def test_lists_make_each_distinct_run_once_with_the_seed_varying_last():
    lists = {"pair_history": [False, True], "pair_lag": [1, 200], "seed": [3, 4, 3]}
    configs = expand_evaluation(lists | {"split": (0.6, 0.2, 0.2)})
    rows = [(False, 1), (True, 1), (True, 200)]
    assert [(each.seed, each.pair_history, each.pair_lag) for each in configs] == [
        (seed, *row) for seed in (3, 4) for row in rows
    ]
    assert {each.split for each in configs} == {"0.6,0.2,0.2"}
    with pytest.raises(InputError, match="one value"):
        expand_evaluation({"split": ["0.6,0.2,0.2", "0.8,0.1,0.1"]})
