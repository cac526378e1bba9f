import numpy as np
import pytest
from scipy import stats

from engine.analysis.compare.speedups import loss_gap, speedup


def test_the_interval_is_the_paired_t_interval_of_the_logs():
    baseline, rates = [10, 11, 9, 14, 10], [21, 20, 19, 30, 18]
    interval = stats.ttest_rel(np.log(rates), np.log(baseline)).confidence_interval(0.95)
    expected = (stats.gmean(rates) / stats.gmean(baseline), np.exp(interval.low), np.exp(interval.high))
    assert speedup(baseline, rates) == pytest.approx(expected)
    assert speedup(rates, rates) == (1, 1, 1)


@pytest.mark.parametrize(
    ("step", "gap", "matches"),
    [(4, 9e-6, True), (4, 2e-5, False), (5, 4e-4, True), (49, 6e-4, False), (0, np.nan, False)],
)
def test_exactness_is_tighter_in_the_first_steps(step, gap, matches):
    losses = np.zeros(60)
    losses[step], losses[50] = gap, 1
    assert loss_gap(np.zeros(60), losses) == (pytest.approx(gap, nan_ok=True), matches)
