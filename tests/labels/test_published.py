import numpy as np
import pytest

from robot_flywheel.training_set.published_weights import published_weights

FRAMES = np.arange(50)
TAKEOVERS = [FRAMES >= 40, FRAMES < 0, FRAMES >= 5]
PERSON = np.concatenate(TAKEOVERS)
BEFORE = np.concatenate([(FRAMES >= 25) & (FRAMES < 40), FRAMES < 0, FRAMES < 5])


def shares(method):
    weights = np.concatenate(published_weights(method, TAKEOVERS))
    return [weights[kind].sum() / weights.sum() for kind in (PERSON, BEFORE, ~PERSON & ~BEFORE)]


def test_each_method_draws_its_papers_shares():
    assert shares("hg-dagger") == pytest.approx([1, 0, 0])
    assert shares("iwr") == pytest.approx([0.5, 0.5 * 20 / 95, 0.5 * 75 / 95])
    assert shares("sirius") == pytest.approx([0.5, 0.002, 0.498])


def test_no_episode_and_no_takeover_are_no_error():
    assert published_weights("iwr", []) == []
    assert not published_weights("hg-dagger", [FRAMES < 0])[0].any()
