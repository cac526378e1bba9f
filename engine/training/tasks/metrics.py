"""Evaluation's scores. Tied scores share one threshold, so a model gains nothing from the order of ties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_TITLES = {"mrr": "MRR", "hits_at_10": "hits@10", "ap": "AP", "auc": "AUC", "mse": "MSE"}


@dataclass(frozen=True, kw_only=True)
class Scores:
    """AP and AUC for links, and the last two if they were ranked; or the mean squared error for signals."""

    ap: float | None = None
    auc: float | None = None
    mse: float | None = None
    mrr: float | None = None
    hits_at_10: float | None = None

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


def _curve(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives at each distinct threshold, from the highest; row 0 holds the true links."""
    _, rank = np.unique(-logits.ravel(), return_inverse=True)
    parts = np.split(rank, [logits.shape[1]])
    true, false = (np.bincount(part, minlength=rank.max() + 1).cumsum() for part in parts)
    return true, false


def ap_and_auc(logits: np.ndarray) -> tuple[float, float]:
    true, false = _curve(logits)
    new_true, new_false = true - np.append(0, true[:-1]), false - np.append(0, false[:-1])
    ap = new_true @ (true / (true + false)) / true[-1]
    return float(ap), float(new_false @ (true - new_true / 2) / (true[-1] * false[-1]))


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
