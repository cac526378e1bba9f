import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from engine.training.metrics import mean_over_batches


def test_constant_scores_give_one_half():
    assert mean_over_batches(np.zeros((2, 450)), 200) == (0.5, 0.5)


def test_metrics_are_the_mean_of_scikit_learns_over_batches_with_ties():
    logits = (np.random.default_rng(0).normal(size=(2, 130)) + np.array([[1], [0]])).round(1)
    batches = [logits[:, start : start + 50] for start in (0, 50, 100)]
    expected = [
        np.mean([metric(np.repeat([1, 0], batch.shape[1]), batch.ravel()) for batch in batches])
        for metric in (average_precision_score, roc_auc_score)
    ]
    assert mean_over_batches(logits, 50) == pytest.approx(expected)
