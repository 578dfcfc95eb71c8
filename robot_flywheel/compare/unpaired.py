"""A fixed-sample test for trials that share no scenes. The order of rows plays no part."""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri, softmax

from robot_flywheel.episodes.episode import Floats

_PERMUTATIONS = 19_999
_POWER = 0.8


class PValues(NamedTuple):
    """One-sided, for the candidate."""

    better: float
    worse: float


def p_values(baseline: Floats, candidate: Floats) -> PValues:
    """A permutation test on the candidate's total score.

    For successes and failures this is Fisher's exact test. Graded scores use random permutations.
    Counting the observed one among them keeps the error rate exact.
    """
    scores = np.append(candidate, baseline).round(3)
    n, observed = len(candidate), scores[: len(candidate)].sum()
    if np.isin(scores, (0, 1)).all():
        # scipy.stats.hypergeom gives the same, but importing it adds 0.5 s to `flywheel compare`.
        good, bad = scores.sum(), len(scores) - scores.sum()
        totals = np.arange(max(0, n - bad), min(n, good) + 1)
        table = np.array([totals, good - totals, n - totals, bad - n + totals])
        chances = softmax(-gammaln(table + 1).sum(axis=0))
    else:
        values, counts = np.unique(scores, return_counts=True)
        permuted = np.random.default_rng(0).multivariate_hypergeometric(counts, n, _PERMUTATIONS)
        totals = np.append(permuted @ values, observed)
        chances = np.full(len(totals), 1 / len(totals))
    lead = (totals - observed).round(6)
    return PValues(min(1.0, chances[lead >= 0].sum()), min(1.0, chances[lead <= 0].sum()))


def trials_needed(baseline: Floats, candidate: Floats, alpha: float) -> int | None:
    """Trials of each policy for a new test to find the observed gap four times in five.

    The normal approximation with a continuity correction. None if there is no gap.
    """
    gap = abs(candidate.mean() - baseline.mean())
    if gap < 1e-9:
        return None
    apart = baseline.var() + candidate.var()
    pooled = apart + gap**2 / 2
    spread = ndtri(1 - alpha) * sqrt(pooled) + ndtri(_POWER) * sqrt(apart)
    return ceil((spread / gap) ** 2 + 2 / gap)
