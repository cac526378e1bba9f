"""Speedups with their confidence intervals, and the check that two runs trained the same model."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
NO_INTERVAL = "timed only once, so no interval"

# (steps, the largest difference in loss allowed over them). Rounding alone stays well below these, and
# one stale row a step does not.
EXACTNESS = ((5, 1e-5), (50, 5e-4))


class Speedup(NamedTuple):
    value: float
    low: float
    high: float
    """Both ends are NaN after a single round."""


def typical(values: Sequence[float]) -> float:
    """The geometric mean, so that the ratio of two runs' typical times is their speedup."""
    return float(np.exp(np.mean(np.log(values))))


def speedup(baseline_rates: Sequence[float], rates: Sequence[float]) -> Speedup:
    """Student's interval on the log of the ratio in each round. Pairing cancels the machine's slow drift."""
    from scipy.special import stdtrit  # slow to import, and the app needs only the constants above

    ratios = np.log(rates) - np.log(baseline_rates)
    if len(ratios) == 1:
        return Speedup(math.exp(ratios[0]), math.nan, math.nan)
    margin = stdtrit(len(ratios) - 1, (1 + CONFIDENCE) / 2) * ratios.std(ddof=1) / np.sqrt(len(ratios))
    return Speedup(*np.exp(ratios.mean() + np.array([0, -margin, margin])).tolist())


def interval_words(low: float, high: float, show: Callable[[float], str] = "{:.2f}".format) -> str:
    return NO_INTERVAL if math.isnan(low) else f"95% interval {show(low)} to {show(high)}"


def loss_gap(baseline: Sequence[float], losses: Sequence[float]) -> tuple[float, bool]:
    """The largest difference over the steps that `EXACTNESS` covers, and whether it holds."""
    gaps = np.abs(np.subtract(losses, baseline))[: EXACTNESS[-1][0]]
    return float(gaps.max()), all(gaps[:steps].max() <= limit for steps, limit in EXACTNESS)
