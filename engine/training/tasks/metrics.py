"""Evaluation's scores. Tied scores share one threshold, so a model gains nothing from the order of ties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_TITLES = {
    "mrr": "MRR",
    "hits_at_10": "hits@10",
    "ap": "AP",
    "auc": "AUC",
    "mae": "MAE",
    "rmse": "RMSE",
    "mse": "MSE",
}


@dataclass(frozen=True, kw_only=True)
class Scores:
    """AP and AUC for links or labels, MRR and hits@10 if links were ranked, or the errors of forecasts."""

    ap: float | None = None
    auc: float | None = None
    mse: float | None = None
    """Of standardised signals."""
    mrr: float | None = None
    hits_at_10: float | None = None
    mae: float | None = None
    rmse: float | None = None
    mae_ahead: list[float | None] | None = None
    rmse_ahead: list[float | None] | None = None
    """These four are in the signals' units. The last two have a figure for each period ahead."""

    def __str__(self) -> str:
        return ", ".join(
            f"{title} {value:.4f}"
            for name, title in _TITLES.items()
            if (value := getattr(self, name)) is not None
        )

    def beats(self, other: "Scores") -> bool:
        """By MRR where there is one."""
        mine, theirs = ((each.mrr or 0, each.ap or 0, -(each.mse or 0)) for each in (self, other))
        return mine > theirs


def _ap_and_auc(positives: np.ndarray, negatives: np.ndarray) -> tuple[float, float]:
    _, rank = np.unique(-np.concatenate([positives, negatives]), return_inverse=True)
    # The true and false positives at each distinct threshold, from the highest.
    true, false = (
        np.bincount(part, minlength=rank.max() + 1).cumsum() for part in np.split(rank, [len(positives)])
    )
    new_true, new_false = true - np.append(0, true[:-1]), false - np.append(0, false[:-1])
    ap = new_true @ (true / (true + false)) / true[-1]
    return float(ap), float(new_false @ (true - new_true / 2) / (true[-1] * false[-1]))


def ap_and_auc(logits: np.ndarray) -> tuple[float, float]:
    """Row 0 holds the true links."""
    return _ap_and_auc(logits[0], logits[1:].ravel())


def class_scores(logits: np.ndarray, labels: np.ndarray) -> Scores:
    """Over all the labelled events at once, since a batch may hold no positive. None without both classes."""
    if not all(map(len, classes := (logits[labels == 1], logits[labels == 0]))):
        return Scores()
    ap, auc = _ap_and_auc(*classes)
    return Scores(ap=ap, auc=auc)


def link_scores(batches: Sequence[np.ndarray]) -> Scores:
    """The mean of each batch's AP, and of its AUC, as the published figures are taken."""
    scores = [ap_and_auc(logits) for logits in batches if logits.size]
    ap, auc = np.mean(scores, axis=0).tolist() if scores else (None, None)
    return Scores(ap=ap, auc=auc)


def ranking_scores(batches: Sequence[np.ndarray]) -> Scores:
    """Below its two rows of logits, a batch counts the negatives above each true link; a tie is a half."""
    ranks = 1 + np.concatenate([batch[-1] for batch in batches], dtype=np.float64)
    scores = link_scores([batch[:-1] for batch in batches])
    if not len(ranks):
        return scores
    return replace(scores, mrr=float(np.mean(1 / ranks)), hits_at_10=float(np.mean(ranks <= 10)))


def forecast_scores(steps: Sequence[np.ndarray]) -> Scores:
    """A step has four sums for each period ahead: of values, and of the errors behind MSE, MAE and RMSE."""
    counts, *sums = np.array(steps, np.float64).sum(axis=0) if len(steps) else np.zeros((4, 0))
    if not counts.any():
        return Scores()
    standard, absolute, squared = (float(each.sum() / counts.sum()) for each in sums)
    mae_ahead, rmse_ahead = (
        [float(total / count) ** power if count else None for total, count in zip(each, counts, strict=True)]
        for each, power in ((sums[1], 1), (sums[2], 0.5))
    )
    return Scores(mse=standard, mae=absolute, rmse=squared**0.5, mae_ahead=mae_ahead, rmse_ahead=rmse_ahead)
