"""Ranking metrics. Tied scores share one threshold, so a model gains nothing from the order of ties."""

import numpy as np


def _curve(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives at each distinct threshold, from the highest; row 0 holds the true links."""
    _, rank = np.unique(-logits.ravel(), return_inverse=True)
    true, false = (np.bincount(row, minlength=rank.max() + 1).cumsum() for row in rank.reshape(2, -1))
    return true, false


def average_precision(logits: np.ndarray) -> float:
    true, false = _curve(logits)
    return float(np.diff(true, prepend=0) @ (true / (true + false)) / true[-1])


def area_under_curve(logits: np.ndarray) -> float:
    true, false = _curve(logits)
    return float(np.trapezoid(np.append(0, true), np.append(0, false)) / (true[-1] * false[-1]))


def mean_over_batches(logits: np.ndarray, batch_size: int) -> tuple[float, float]:
    """The mean of each batch's AP, and of its AUC, as the published figures are taken."""
    batches = np.split(logits, range(batch_size, logits.shape[1], batch_size), axis=1)
    ap, auc = np.mean([(average_precision(batch), area_under_curve(batch)) for batch in batches], axis=0)
    return float(ap), float(auc)
