"""Recommends shops and finds fraud in generated card payments, and classifies Wikipedia's edits."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import engine
from benchmarks.common import data_file, print_machine

_USUAL_SHOPS, _FRAUD_SHARE = 3, 0.02
_WIKIPEDIAS_LABEL = 3  # whether the user was banned; copies of the file name the column differently


def generate_payments(events: int, cards: int, shops: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and each card's usual shops. `elsewhere` marks the payments to any other.

    `large` marks others, independent of those, whose amounts are some thirty times the usual.
    """
    random = np.random.default_rng(seed)
    usual = np.argsort(random.random((cards, shops)), axis=1)[:, :_USUAL_SHOPS]
    card = random.integers(cards, size=events)
    shop = usual[card, random.integers(_USUAL_SHOPS, size=events)]
    strays, large = random.random((2, events)) < _FRAUD_SHARE
    shop[strays] = random.integers(shops, size=strays.sum())
    columns = {
        "card": np.char.add("card ", card.astype(str)),
        "shop": np.char.add("shop ", shop.astype(str)),
        "time": 1_700_000_000 + random.integers(60, size=events).cumsum(),
        "amount": (random.lognormal(3, 0.7, events) * np.where(large, 30, 1)).round(2),
        "large": large.astype(int),
        "elsewhere": np.where((usual[card] == shop[:, None]).any(axis=1), "ok", "fraud"),
        "shuffled": random.permutation(large).astype(int),
    }
    return pd.DataFrame(columns), usual


def share_recommended(recommended: pd.DataFrame, usual: np.ndarray) -> float:
    card, shop = (
        recommended[end].str.split().str[1].astype(int).to_numpy() for end in ("source", "destination")
    )
    return float((usual[card] == shop[:, None]).sum() / usual.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    table, usual = generate_payments(60_000, cards=1000, shops=300)
    for pair_history in (False, True):
        result = engine.train(table, features="amount", pair_history=pair_history, device=given.device)
        found = share_recommended(result.model.recommend(top=_USUAL_SHOPS, device=given.device), usual)
        print(
            f"Pair history {pair_history}: a card's top three hold {found:.1%} of its usual shops", flush=True
        )
    jobs: list[tuple[Any, dict[str, Any]]] = [
        (table, {"label": label, "features": "amount"}) for label in ("large", "elsewhere", "shuffled")
    ]
    for source, reading in [*jobs, (data_file("events", "wikipedia.csv"), {"label": _WIKIPEDIAS_LABEL})]:
        results = [
            engine.train(source, seed=seed, device=given.device, **reading) for seed in range(given.seeds)
        ]
        auc, ap = np.array([[result.test_auc, result.test_ap] for result in results]).T
        print(
            f"--label {reading['label']}: test AUC {auc.mean():.3f} {auc.round(3)}, AP {ap.mean():.3f}; "
            f"features alone: {results[0].trivial['features alone']}",
            flush=True,
        )
    print_machine(result.config.device)


if __name__ == "__main__":
    main()
