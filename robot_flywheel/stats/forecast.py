"""What the rest of a paired sequential test is likely to show, going by its pairs so far.

This is predictive power: conditional power, averaged over the rates of wins, losses and ties that
the pairs allow, from Jeffreys' prior. It only ever ends a test with no verdict, so the test's error
rates hold whatever the prior.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, betaincinv

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.stats.sequential import e_value_after

_PRIOR = 0.5
_EDGES = 1 - np.linspace(1, 0, 25) ** 2
_QUANTILES, _MASSES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(_EDGES)
"""For the share of untied pairs. They are closest where it is high, since verdicts come there."""


class Score(NamedTuple):
    wins: int
    losses: int
    pairs: int

    @classmethod
    def of(cls, differences: Floats) -> Self:
        return cls(int((differences > 0).sum()), int((differences < 0).sum()), len(differences))

    @property
    def reversed(self) -> "Score":
        return Score(self.losses, self.wins, self.pairs)


def chance_of_verdict(score: Score, more: int, alpha: float, weights: Floats) -> float:
    """That the e-value for winning stands at 1 / `alpha` or over, after `more` pairs."""
    played, key = score.wins + score.losses, tuple(weights.tolist())
    if more < 2:
        return float(score.wins + more >= _wins_needed(played + more, alpha, key))
    untied = np.rint(more * betaincinv(*_share_in(more, *_untied(score)), _QUANTILES)).astype(int)
    needed = np.array([_wins_needed(played + n, alpha, key) for n in untied.tolist()]) - score.wins
    some = np.maximum(untied, 2)
    shape = _share_in(some, score.losses + _PRIOR, score.wins + _PRIOR)
    return float(_MASSES @ betainc(*shape, np.clip((untied - needed + 0.5) / some, 0, 1)))


def chance_of_gain(score: Score, gain: float) -> float:
    """That the true rate of wins exceeds that of losses by `gain` or more."""
    untied = betaincinv(*_untied(score), _QUANTILES)
    most_lost = np.clip((1 - gain / untied) / 2, 0, 1)
    return float(_MASSES @ betainc(score.losses + _PRIOR, score.wins + _PRIOR, most_lost))


def _untied(score: Score) -> tuple[float, float]:
    played = score.wins + score.losses
    return played + 2 * _PRIOR, score.pairs - played + _PRIOR


def _share_in(draws: int | Floats, a: float, b: float) -> tuple[Floats, Floats]:
    """The beta distribution with the mean and variance of a beta-binomial count over `draws`."""
    scale = (np.asarray(draws) - 1) / (a + b + draws)
    return a * scale, b * scale


@lru_cache(2**16)
def _wins_needed(untied: int, alpha: float, weights: tuple[float, ...]) -> int:
    """One more than `untied`, if even that many would not do."""
    bets, threshold = np.array(weights), -np.log10(alpha)
    return bisect_left(
        range(untied + 1), threshold, key=lambda wins: e_value_after(wins, untied - wins, 1, bets)
    )
