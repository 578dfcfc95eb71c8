"""Whether predictions for held-out episodes beat a baseline by more than chance."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from robot_flywheel.episodes.episode import Floats, Ints, Mask

FEWEST_EPISODES, FEWEST_OF_EACH = 30, 5
_LEVEL = 0.95


class Skill(NamedTuple):
    value: float | None = None
    """The share of the baseline's squared error that is removed. None if it was not measured."""
    unused: str = ""
    """Why the predictions are not used, as a clause. Empty if they are."""


def too_few(success: Mask) -> Skill | None:
    successes, failures = int(success.sum()), int((~success).sum())
    if len(success) >= FEWEST_EPISODES and min(successes, failures) >= FEWEST_OF_EACH:
        return None
    return Skill(
        unused=f"it needs {FEWEST_EPISODES} outcomes, with {FEWEST_OF_EACH} of each kind, and "
        f"has {successes:,} of success and {failures:,} of failure"
    )


def skill_of(predicted: Floats, baseline: Floats, truth: Floats, episode: Ints) -> Skill:
    """A one-sided paired t-test. An episode's frames share their fate, so they count as one."""
    errors = np.square(baseline - truth)
    own = np.unique(episode, return_inverse=True)[1]
    gains = np.bincount(own, errors - np.square(predicted - truth))
    unused = "it is no better than the base rate on held-out episodes"
    if len(gains) < 2 or errors.sum() < 1e-12:
        return Skill(unused=unused)
    margin = stdtrit(len(gains) - 1, _LEVEL) * gains.std(ddof=1) / np.sqrt(len(gains))
    return Skill(float(gains.sum() / errors.sum()), "" if gains.mean() > margin else unused)


def group_means(values: Floats, groups: Ints) -> Floats:
    """(N,) the mean of each one's group."""
    own = np.unique(groups, return_inverse=True)[1]
    return (np.bincount(own, values) / np.bincount(own))[own]
