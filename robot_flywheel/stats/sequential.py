"""A sequential test that stays valid however often its result is checked.

After paired differences d in [-1, 1], the product of (1 + w d) is an e-value for any weight w:
unless the candidate is better, its expectation is at most 1. By Ville's inequality it then reaches
1 / alpha with probability at most alpha. The mean over several weights has the same guarantee, so
no single weight must be chosen. A second e-value tests the opposite direction.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

Verdict: TypeAlias = Literal["better", "worse", "inconclusive"]

WEIGHTS = np.arange(1, 20) / 20
GATE_WEIGHTS = WEIGHTS[:15]
"""For the gate. Larger weights help only when the difference is very large, and then the incident
guards decide when trials can stop.
"""
_RARE_EVENT_WEIGHTS = np.array([0.3, 0.6, 0.9])
"""For showing that a rare event stays rare, where nearly every pair adds a little evidence."""


class Evidence(Frozen):
    """Where the test stood when it stopped, or when the data ran out."""

    verdict: Verdict = Field(description="The candidate against the incumbent or threshold.")
    pairs: int = Field(description="How many pairs, or single trials, were used.")
    stopped_at: int | None = Field(description="The pair, from 1, that decided it.")
    better: float = Field(description="log10 e-value for the candidate being better.")
    worse: float = Field(description="log10 e-value for it being worse.")


class EValues(NamedTuple):
    """log10 e-values after every pair, (..., N). The test stops when one reaches -log10(alpha)."""

    better: Floats
    worse: Floats


def compare_paired(differences: ArrayLike, alpha: float) -> Evidence:
    """Test candidate minus incumbent, (N,) in [-1, 1], in an order that outcomes did not choose.

    `alpha` is one-sided: it bounds each of the two wrong verdicts.
    """
    return first_crossing(e_value_paths(differences), alpha)


def e_value_paths(
    values: ArrayLike, threshold: float | None = None, weights: Floats = WEIGHTS
) -> EValues:
    """Both paths in full, for paired differences or, given a threshold, for successes, (..., N)."""
    observed = np.asarray(values, float)
    low, null_mean = (-1.0, 0.0) if threshold is None else (0.0, threshold)
    if not low < null_mean < 1:
        raise ValueError(f"The threshold must lie between 0 and 1, and is {threshold}.")
    if not np.all((observed >= low) & (observed <= 1)):
        raise ValueError(f"Every value must lie between {low:g} and 1.")
    # Each side is scaled so that its worst outcome is -1, which keeps every factor positive.
    return EValues(
        better=_log10_e_values((observed - null_mean) / (null_mean - low), weights),
        worse=_log10_e_values((null_mean - observed) / (1 - null_mean), weights),
    )


def e_values_above(values: Floats, mean: float, lowest: float) -> Floats:
    """log10 e-values, (N,), for the mean being above `mean`. No value may be under `lowest`."""
    return _log10_e_values((values - mean) / (mean - lowest))


def e_values_below(values: Floats, mean: float) -> Floats:
    """log10 e-values, (N,), for the mean being below `mean`. No value may be over 1."""
    return _log10_e_values((mean - values) / (1 - mean), _RARE_EVENT_WEIGHTS)


def e_value_after(wins: int, losses: int, odds: float, weights: Floats = WEIGHTS) -> float:
    """The log10 e-value, where a win counts `odds` and a loss -1. The order does not matter."""
    each = wins * np.log1p(weights * odds) + losses * np.log1p(-weights)
    return float((np.logaddexp.reduce(each) - np.log(len(weights))) / np.log(10))


def lower_bound(successes: int, n: int, alpha: float) -> float:
    """A lower confidence bound on the success rate. It is valid whenever the runs were stopped."""
    low, high = 0.0, 1.0
    for _ in range(20):
        rate = (low + high) / 2
        beaten = e_value_after(successes, n - successes, (1 - rate) / rate) >= -np.log10(alpha)
        low, high = (rate, high) if beaten else (low, rate)
    return low


def _log10_e_values(gains: Floats, weights: Floats = WEIGHTS) -> Floats:
    if gains.ndim == 1 and not gains.all():  # a tie does not change the e-value
        untied = gains != 0
        return np.append(0.0, _log10_e_values(gains[untied], weights))[np.cumsum(untied)]
    each = np.cumsum(np.log1p(np.multiply.outer(weights, gains)), axis=-1)
    best = each.max(axis=0)  # scipy.special.logsumexp makes this function 3 to 4 times slower
    return (best + np.log(np.exp(np.maximum(each - best, -50)).mean(axis=0))) / np.log(10)


def first_crossing(e_values: EValues, alpha: float) -> Evidence:
    if not 0 < alpha < 1:
        raise ValueError(f"Alpha must lie between 0 and 1, and is {alpha}.")
    # With the starting value in front, an index is a count of pairs.
    better, worse = np.append(0.0, e_values.better), np.append(0.0, e_values.worse)
    crossings = np.flatnonzero(np.maximum(better, worse) >= -np.log10(alpha))
    stopped_at = int(crossings[0]) if len(crossings) else None
    pairs = stopped_at or len(e_values.better)
    leader: Verdict = "better" if better[pairs] > worse[pairs] else "worse"
    return Evidence(
        verdict=leader if stopped_at else "inconclusive",
        pairs=pairs,
        stopped_at=stopped_at,
        better=better[pairs],
        worse=worse[pairs],
    )
