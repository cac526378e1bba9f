"""A small evaluation with invented scores and times."""

from engine.config import RunConfig
from engine.profile.evaluation_profile import Asked, EvaluationProfile, TrainedRun
from engine.profile.run import GraphInfo, Machine

# Each row's options, its test score with seed 0, and the seconds of an epoch.
ROWS = {
    "tgn": ({}, 0.80, 2.0),
    "tgn, pair history": ({"pair_history": True}, 0.90, 3.0),
    "jodie": ({"model": "jodie"}, 0.70, 1.0),
}


def made_up_evaluation(rows=ROWS, seeds=(0, 1, 2), metric="ap", baseline=0.75, name="communities", **shared):
    """Each seed scores 0.01 more than the last, and is at its best in the second of three epochs."""
    runs = []
    for seed in seeds:
        for label, (options, score, seconds) in rows.items():
            best = score + 0.01 * seed
            worse = best + (0.05 if metric == "mse" else -0.05)
            run = TrainedRun(
                position=len(runs),
                label=label,
                config=RunConfig(**{"seed": seed, "epochs": 3, "device": "cpu", **shared, **options}),
                exact=True,
                seconds=[seconds] * 3,
                validation=[worse, best, worse],
                best_epoch=1,
                scores={f"test_{metric}": best, f"val_{metric}": best},
                trivial={"mean" if metric == "mse" else "edgebank": {f"test_{metric}": baseline}},
                warnings=[],
            )
            runs.append(run)
    return EvaluationProfile(
        graph=GraphInfo(name, "0123456789abcdef", 100, 24_000, 0),
        asked=Asked("0123456789abcdef", [run.config for run in runs]),
        runs=runs,
        machine=Machine("Made-up CPU", 8, None, "Linux x86_64", {"torch": "2.11"}),
        created="2026-01-02T03:04:05+00:00",
        command="dgnn evaluate communities --model=tgn,jodie --seed=0,1,2 --epochs=3 --dim=16",
        warnings=[],
    )
