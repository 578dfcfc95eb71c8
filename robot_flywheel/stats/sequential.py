"""A test that stays valid however often it is looked at.

A gambler starts with wealth 1 and stakes a share b of it on each pair going the candidate's way:
after differences d in [-1, 1] they hold the product of (1 + b d). Unless the candidate is better
the game is at best fair, so by Ville's inequality wealth ever reaches 1 / alpha with probability
at most alpha. The same holds for the mean over several b, which saves having to choose one.
A second gambler bets the other way.
"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen

Verdict: TypeAlias = Literal["better", "worse", "inconclusive"]

_BETS = np.arange(1, 20) / 20
GATE_WEIGHTS = _BETS[:15]
"""For the gate's pairs. Larger stakes pay only for a rout, which these find before the guards on
incidents let trials stop."""
_BOLD_BETS = np.array([0.3, 0.6, 0.9])
"""For showing that a rare event stays rare, where nearly every pair wins a little."""


class Evidence(Frozen):
    """Where the test stood when it stopped, or when the data ran out."""

    verdict: Verdict = Field(description="The candidate against the incumbent or threshold.")
    pairs: int = Field(description="How many pairs, or single trials, were used.")
    stopped_at: int | None = Field(description="The pair, from 1, that decided it.")
    better: float = Field(description="log10 wealth from betting on the candidate.")
    worse: float = Field(description="log10 wealth from betting against it.")


class EValues(NamedTuple):
    """log10 wealth each way after every pair, (..., N). It decides on reaching -log10(alpha)."""

    better: Floats
    worse: Floats


def compare_paired(differences: ArrayLike, alpha: float) -> Evidence:
    """Test candidate minus incumbent, (N,) in [-1, 1], in an order that outcomes did not choose.

    `alpha` is one-sided: it bounds each of the two wrong verdicts.
    """
    return first_crossing(e_value_paths(differences), alpha)


def e_value_paths(
    values: ArrayLike, threshold: float | None = None, weights: Floats = _BETS
) -> EValues:
    """Both paths in full, for paired differences or, given a threshold, for successes, (..., N)."""
    observed = np.asarray(values, float)
    low, even = (-1.0, 0.0) if threshold is None else (0.0, threshold)
    if not low < even < 1:
        raise ValueError(f"The threshold must lie between 0 and 1, and is {threshold}.")
    if not np.all((observed >= low) & (observed <= 1)):
        raise ValueError(f"Every value must lie between {low:g} and 1.")
    # Each side's odds are set so that its worst outcome loses exactly the stake.
    return EValues(
        better=_log10_wealth((observed - even) / (even - low), weights),
        worse=_log10_wealth((even - observed) / (1 - even), weights),
    )


def e_values_above(values: Floats, mean: float, lowest: float) -> Floats:
    """The path from betting that `values`, (N,) and none under `lowest`, average above `mean`."""
    return _log10_wealth((values - mean) / (mean - lowest))


def e_values_below(values: Floats, mean: float) -> Floats:
    """The path from betting that `values`, (N,) and none over 1, average below `mean`."""
    return _log10_wealth((mean - values) / (1 - mean), _BOLD_BETS)


def e_value_after(wins: int, losses: int, odds: float, weights: Floats = _BETS) -> float:
    """log10 wealth, where a win pays `odds` times the stake. The order does not matter."""
    each = wins * np.log1p(weights * odds) + losses * np.log1p(-weights)
    return float((np.logaddexp.reduce(each) - np.log(len(weights))) / np.log(10))


def lower_bound(successes: int, n: int, alpha: float) -> float:
    """The highest rate that the test shows to be beaten. It holds whenever the runs stopped."""
    low, high = 0.0, 1.0
    for _ in range(20):
        rate = (low + high) / 2
        beaten = e_value_after(successes, n - successes, (1 - rate) / rate) >= -np.log10(alpha)
        low, high = (rate, high) if beaten else (low, rate)
    return low


def _log10_wealth(returns: Floats, weights: Floats = _BETS) -> Floats:
    if returns.ndim == 1 and not returns.all():  # a tie leaves wealth as it is
        moved = returns != 0
        return np.append(0.0, _log10_wealth(returns[moved], weights))[np.cumsum(moved)]
    each = np.cumsum(np.log1p(np.multiply.outer(weights, returns)), axis=-1)
    best = each.max(axis=0)
    return (best + np.log(np.exp(np.maximum(each - best, -50)).mean(axis=0))) / np.log(10)


def first_crossing(e_values: EValues, alpha: float) -> Evidence:
    if not 0 < alpha < 1:
        raise ValueError(f"Alpha must lie between 0 and 1, and is {alpha}.")
    # With the starting wealth in front, an index is a count of pairs.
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
