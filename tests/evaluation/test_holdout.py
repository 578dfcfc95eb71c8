import numpy as np
import pytest
from scipy.stats import ttest_rel

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.evaluation.holdout import Holdout, shown_worse


def test_the_baselines_errors_by_hand():
    action = np.array([[0.0], [2], [2], [6]])
    episode = Episode(0, np.arange(4), {}, action, np.ones(4, bool))
    holdout = Holdout([episode], [np.array([False, True, True, True])], scale=np.array([2.0]))
    assert holdout.error_of_repeating() == pytest.approx([np.sqrt((1 + 0 + 4) / 3)])
    assert holdout.error_of_constant(np.array([2.0])) == pytest.approx([np.sqrt(4 / 3)])


def test_shown_worse_agrees_with_scipy():
    rng = np.random.default_rng(0)
    cases = [(rng.normal(1.3, 0.2, 6), rng.normal(1, 0.2, 6)) for _ in range(100)]
    ours = [shown_worse(errors, reference, margin=0.1) for errors, reference in cases]
    assert ours == [ttest_rel(a, 1.1 * b, alternative="greater").pvalue < 0.05 for a, b in cases]
    assert 10 < sum(ours) < 90


def test_an_error_that_is_not_a_number_is_worse():
    assert shown_worse(np.array([np.nan]), np.ones(1), margin=0.1)
