"""Fair bets that an episode differs from the earlier ones of its kind.

The odds allow for how few came before, so no baseline is ever taken to be known.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from robot_flywheel.monitoring.arrays import Array

Luck: TypeAlias = tuple[float, float]
"""Two uniform numbers, which break ties and place a rank within its bin."""

EDGES = 15


class Bets(NamedTuple):
    """Each is (B,). A small change needs a larger stake, as it pays slowly."""

    sizes: np.ndarray
    shares: np.ndarray


RISES = Bets(np.array([1.3, 1.8, 4]), np.array([0.6, 0.3, 0.1]))
"""Factors on the odds of a bad event."""
SHIFTS = Bets(np.array([-1, -0.3, 0.3, 1]), np.array([0.1, 0.4, 0.4, 0.1]))
"""In standard deviations."""

_CELLS = 32
_SCORES = [NormalDist().inv_cdf((cell + 0.5) / _CELLS) for cell in range(_CELLS)]
_ODDS = np.exp(np.outer(_SCORES, SHIFTS.sizes))
_ODDS /= _ODDS.mean(0)


@dataclass
class Tally:
    """Of an event that is bad or not."""

    bad: int = 0
    total: int = 0

    def pay(self, bad: bool, rises: np.ndarray) -> np.ndarray:
        """(1, B). The odds are fair on average over the unknown rate, under Jeffreys' prior."""
        chance = (self.bad + 0.5) / (self.total + 1)
        self.bad, self.total = self.bad + bad, self.total + 1
        return (rises**bad / (1 + chance * (rises - 1)))[None]


@dataclass
class Histogram:
    """Of F numbers an episode. The first episodes' values are the edges of its bins.

    With a count of one to begin with in each bin, the next value falls in a bin with probability
    in proportion to its count: Polya's urn. So while the order of episodes does not matter, ranks
    are independent and uniform, whatever the distribution. The state never grows.
    """

    edges: Array
    """(E, F), in order of arrival."""
    ties: Array
    """(E, 1)."""
    counts: Array
    """(F, EDGES + 1)."""

    @classmethod
    def empty(cls, width: int) -> Self:
        counts = np.ones((width, EDGES + 1), np.int32)
        return cls(np.empty((0, width), np.float32), np.empty((0, 1)), counts)

    def pay(self, values: np.ndarray, luck: Luck) -> np.ndarray:
        """(F, B), for `SHIFTS`."""
        return _ODDS[np.minimum((self.rank(values, luck) * _CELLS).astype(int), _CELLS - 1)]

    def rank(self, values: np.ndarray, luck: Luck) -> np.ndarray:
        """(F,) float32 to (F,)."""
        under = np.where(self.ties < luck[0], self.edges <= values, self.edges < values)
        bins = under.sum(0)
        if len(self.edges) < EDGES:
            self.edges = np.vstack([self.edges, values])
            self.ties = np.vstack([self.ties, luck[:1]])
            return (bins + luck[1]) / len(self.edges)
        own, upto = (np.arange(len(values)), bins), self.counts.cumsum(1)
        ranks = (upto[own] - (1 - luck[1]) * self.counts[own]) / upto[0, -1]
        self.counts[own] += 1
        return ranks
