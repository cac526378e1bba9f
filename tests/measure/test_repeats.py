"""How many rounds a comparison takes, on made-up times."""

import dataclasses

import numpy as np
import pytest

import engine
from engine.analysis.compare.speedups import speedup
from engine.measure.repeats import choose_repeats
from engine.measure.trial import Trial


@pytest.mark.parametrize(("noise", "rounds"), [(0.005, 10), (0.04, 20), (0.2, 30)])
def test_intervals_hold_the_truth_95_times_in_100_and_noise_takes_more_rounds(noise, rounds):
    random, held, taken = np.random.default_rng(0), [], []
    for seconds in 0.5 * np.exp(random.normal(0, noise, (3000, 2, 40))):
        chosen = choose_repeats(seconds[:, :5], [0, 0], fitting=30)
        found = speedup(*seconds[:, chosen.unused : chosen.rounds])
        held.append(found.low < 1 < found.high)
        taken.append(chosen.rounds)
    assert np.mean(held) > 0.942 and np.mean(taken) == pytest.approx(rounds, rel=0.1)


@pytest.mark.parametrize(
    ("noise", "options", "expected"),
    [
        (1e-4, {}, range(6, 11)),
        (0.5, {}, range(1, 41)),
        (0.5, {"budget": 0}, range(1, 6)),
        (0.5, {"repeats": 3}, range(1, 4)),
    ],
)
def test_a_quiet_pilot_is_left_out_and_a_noisy_one_uses_the_budget(monkeypatch, noise, options, expected):
    time = Trial.time

    def made_up(trial):
        time(trial)
        number = len(trial.timed)
        shift = noise * (-1) ** number * (trial.config.strategy == "dedup")
        trial.timed[-1] = dataclasses.replace(trial.timed[-1], seconds=1 + number / 1000 + shift)

    monkeypatch.setattr(Trial, "time", made_up)
    profile = engine.compare(
        "hubs", strategy=["serial", "dedup"], steps=1, batch_size=8, dim=4, **{"budget": 10**6} | options
    )
    assert profile.runs[0].seconds == [1 + number / 1000 for number in expected]
