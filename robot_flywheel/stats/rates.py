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
    n: int = Field(description="The number of episodes.")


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
    from scipy.stats import mannwhitneyu  # slow to load

    scores, positive = np.asarray(scores, float), np.asarray(positive, bool)
    positives, negatives = (scores[rows & ~np.isnan(scores)] for rows in (positive, ~positive))
    if not (pairs := len(positives) * len(negatives)):
        return None
    return float(mannwhitneyu(positives, negatives, method="asymptotic").statistic / pairs)


def _interval(successes: float, failures: float, level: float) -> tuple[float, float]:
    # scipy.stats.binomtest gives the same interval 250 times slower, after a 0.5 s import.
    tail = (1 - level) / 2
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return float(low), float(high)
