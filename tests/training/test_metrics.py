import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from engine.training.tasks.metrics import Scores, ap_and_auc, link_scores


def test_constant_scores_give_one_half():
    assert link_scores([np.zeros((2, 200)), np.zeros((2, 0)), np.zeros((2, 50))]) == Scores(ap=0.5, auc=0.5)


def test_metrics_are_the_mean_of_scikit_learns_over_batches_with_ties():
    logits = (np.random.default_rng(0).normal(size=(2, 130)) + np.array([[1], [0]])).round(1)
    batches = [logits[:, start : start + 50] for start in (0, 50, 100)]
    expected = [
        np.mean([metric(np.repeat([1, 0], batch.shape[1]), batch.ravel()) for batch in batches])
        for metric in (average_precision_score, roc_auc_score)
    ]
    scores = link_scores(batches)
    assert [scores.ap, scores.auc] == pytest.approx(expected)


def test_every_row_but_the_first_is_of_negatives():
    logits = np.random.default_rng(0).integers(6, size=(4, 50)).astype(np.float32)
    labels = np.arange(200) < 50
    expected = average_precision_score(labels, logits.ravel()), roc_auc_score(labels, logits.ravel())
    assert ap_and_auc(logits) == pytest.approx(expected)
