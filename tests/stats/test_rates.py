import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from robot_flywheel.stats.rates import auroc, exact_rate


@pytest.mark.parametrize(("good", "n"), [(0, 1), (0, 20), (19, 20), (20, 20), (613, 1000)])
@pytest.mark.parametrize("level", [0.9, 0.95])
def test_exact_rate_matches_scipy(good, n, level):
    rate = exact_rate(good, n, level)
    assert (rate.low, rate.high) == pytest.approx(binomtest(good, n).proportion_ci(level))
    assert (rate.value, rate.n) == (good / n, n)


def test_no_episodes_give_no_rate():
    assert exact_rate(0, 0) is None


def test_auroc_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    positive = rng.random(300) < 0.3
    scores = rng.integers(0, 5, 300) + positive
    assert auroc(scores, positive) == pytest.approx(roc_auc_score(positive, scores))


def test_auroc_needs_a_score_in_both_classes():
    assert auroc(np.array([0.1, np.nan]), np.array([True, False])) is None
