"""Success rates with their intervals, and how well a score separates two classes."""

import numpy as np
from pydantic import Field
from scipy.special import betaincinv

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.schema import Frozen


class Rate(Frozen):
    """A share from 0 to 1, with a two-sided confidence interval."""

    value: float = Field(description="The estimate.")
    low: float = Field(description="The interval's lower end.")
    high: float = Field(description="The interval's upper end.")
    n: int = Field(description="How many episodes it rests on.")


def exact_rate(successes: int, n: int, level: float = 0.95) -> Rate | None:
    """The Clopper-Pearson interval, which covers at least `level`. None with no episodes."""
    if not 0 <= successes <= n:
        raise ValueError(f"There cannot be {successes} successes in {n} episodes.")
    if n == 0:
        return None
    low, high = _interval(successes, n - successes, level)
    return Rate(value=successes / n, low=low, high=high, n=n)


def auroc(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive outscores a negative, with ties counted as half.

    NaN scores are left out. None unless both classes remain.
    """
    scores, positive = np.asarray(scores, float), np.asarray(positive, bool)
    known = ~np.isnan(scores)
    positives, negatives = scores[known & positive], np.sort(scores[known & ~positive])
    if len(positives) == 0 or len(negatives) == 0:
        return None
    below = np.searchsorted(negatives, positives, "left")
    at_most = np.searchsorted(negatives, positives, "right")
    return float((below + at_most).mean() / (2 * len(negatives)))


def _interval(successes: float, failures: float, level: float) -> tuple[float, float]:
    tail = (1 - level) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)
