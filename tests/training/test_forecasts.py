"""Forecasts are in the table's units, leave gaps out, and go on from a table that has grown."""

import json

import numpy as np
import pandas as pd
import pytest

import engine
from benchmarks.pyg_snapshots import PygSnapshots
from engine.config import RunConfig
from engine.training.build import build_trainer
from engine.training.snapshots.snapshot_dataset import SnapshotDataset
from tests.support import DEVICES, dgnn
from tests.training.helpers import MODES, in_mode

NODES, PERIODS = 9, 121
MATRIX = np.roll(np.eye(NODES), 1, axis=1) * np.linspace(0.5, 2, NODES)
OPTIONS = {"model": "tgcn", "snapshots": 3, "horizon": 2, "dim": 8, "threads": 1, "device": "cpu"}


def speeds(periods=160):
    random, hours = np.random.default_rng(0), np.arange(160)[:, None]
    values = 500 + (1 + np.arange(NODES)) * (
        np.sin(hours / 3 + np.arange(NODES)) + random.normal(0, 0.1, (160, NODES))
    )
    values[random.random(values.shape) < 0.05] = np.nan
    times = pd.date_range("2024-01-01", periods=160, freq="h", name="time")
    return pd.DataFrame(values, times, [f"s{node}" for node in range(NODES)])[:periods]


@pytest.fixture(scope="module")
def result():
    return engine.train(MATRIX, signals=speeds(PERIODS), epochs=2, **OPTIONS)


def test_scores_are_the_errors_of_the_test_parts_forecasts_in_the_tables_units(result):
    table = speeds(PERIODS)
    made = result.model.forecast(MATRIX, signals=table, last=18, device="cpu")
    made = made[made["period"] - made["ahead"] < PERIODS - 2].assign(error=lambda f: f["value"] - f["truth"])
    assert made["period"].min() == 103  # the first of the last 15%
    np.testing.assert_allclose(
        made["truth"], table.to_numpy()[made["period"], made["node"].str[1:].astype(int)], 1e-6
    )
    errors = made["error"].abs()
    assert [result.test_mae, result.test_rmse] == pytest.approx(
        [errors.mean(), (errors**2).mean() ** 0.5], rel=1e-4
    )
    assert result.test_mae_ahead == pytest.approx(errors.groupby(made["ahead"]).mean().tolist(), rel=1e-4)


def test_the_baselines_are_what_they_say(result):
    table = speeds(PERIODS)
    truth, inputs = table.to_numpy(), table.ffill().fillna(table[:85].mean()).to_numpy()

    def windows(steps, ahead):
        own = np.stack([inputs[step - 2 : step + 1].T for step in steps]).reshape(-1, 3)
        wanted = truth[np.array(steps) + ahead].ravel()
        return np.c_[own, np.ones(len(own))][~np.isnan(wanted)], wanted[~np.isnan(wanted)]

    for ahead in (1, 2):
        (own, wanted), weights = (
            windows(range(102, 119), ahead),
            np.linalg.lstsq(*windows(range(2, 83), ahead))[0],
        )
        for name, guess in {"linear": own @ weights, "last value": own[:, 2]}.items():
            assert result.trivial[name].rmse_ahead[ahead - 1] == pytest.approx(
                np.mean((guess - wanted) ** 2) ** 0.5, rel=1e-3
            )
    assert result.test_rmse < 1.05 * result.trivial["linear"].rmse < result.trivial["last value"].rmse


def test_training_sees_no_period_of_validation(result):
    table = speeds(PERIODS)
    table.iloc[85:] *= 3
    assert engine.train(MATRIX, signals=table, epochs=2, **OPTIONS).losses == result.losses


@pytest.mark.parametrize("device", DEVICES)
def test_a_grown_a_short_or_a_reordered_table_gives_the_forecast_of_its_end(result, tmp_path, device):
    result.model.save(tmp_path)
    model, grown = engine.load_model(tmp_path), speeds().ffill()
    earlier = model.forecast(MATRIX, signals=grown, last=10, device="cpu").query("period - ahead == 149")
    for table in (grown[:150], grown[147:150], grown[:150].iloc[:, ::-1]):
        made = model.forecast(MATRIX, signals=table, device=device)
        assert list(made) == ["node", "ahead", "value"] and made["node"].tolist() == earlier["node"].tolist()
        np.testing.assert_allclose(made["value"], earlier["value"], atol=1e-3)
    assert not any(b"s7" in path.read_bytes() for path in tmp_path.glob("*.json"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (speeds()[:2], "reads 3 periods"),
        (speeds()[::2], "periods are 3600 long, and the table's 7200"),
        (speeds().add_prefix("other "), "not the model's"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(result, table, message):
    with pytest.raises(engine.InputError, match=message):
        result.model.forecast(MATRIX, signals=table)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "changes",
    [
        {"convolve_state": True},
        {"model": "evolvegcn", "placement": "host"},
        {"model": "dysat", "own_history": False},
    ],
    ids=str,
)
def test_horizons_and_gaps_train_as_with_pygs_layers(changes, mode, monkeypatch):
    signals = np.stack([speeds(40), speeds()[-40:] * 9], axis=2)
    dataset = SnapshotDataset(engine.load_graph(MATRIX, signals=signals), 3, 2)
    trainer = build_trainer(dataset, RunConfig(**OPTIONS | changes | in_mode(mode, monkeypatch)))
    peer = PygSnapshots(dataset, trainer.config, trainer.model.state_dict())
    for epoch in range(2):  # the second finds its aggregations cached
        np.testing.assert_allclose(
            trainer.train(dataset.train, epoch).values, peer.train(dataset.train, epoch), atol=2e-4
        )


def test_the_commands_train_resume_and_forecast(tmp_path):
    np.savetxt(graph := tmp_path / "roads.csv", MATRIX, delimiter=",")
    speeds(PERIODS).to_csv(table := tmp_path / "speeds.csv")
    given = [graph, "--signals", table, "--checkpoint", tmp_path / "run", "--device=cpu", "--json"]
    dgnn("train", *given, "--model=tgcn", "--horizon=3", "--dim=8", "--epochs=1")
    trained = json.loads(dgnn("train", *given, "--resume", "--epochs=2").stdout)
    assert len(trained["test_rmse_ahead"]) == 3 and trained["trivial"]["mean"]["mae"] > trained["test_mae"]
    speeds().to_csv(table)
    assert "would replace the input" in dgnn("forecast", *given, "--out", table).stderr
    dgnn("forecast", *given, "--out", out := tmp_path / "next.csv")
    made = pd.read_csv(out)
    assert made["ahead"].tolist() == [1, 2, 3] * NODES and made["value"].between(480, 520).all()
