"""Likelihood ratios for an episode differing from the earlier ones with the same conditions.

Each ratio has expectation 1 if nothing has changed. The baseline is estimated, not known, and the
ratios allow for that.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from robot_flywheel.monitoring.arrays import Array

Uniforms: TypeAlias = tuple[float, float]
"""Two uniform numbers, which break ties and place a rank within its bin."""

EDGES = 15


class Alternatives(NamedTuple):
    """The changes that are tested for. Each field is (B,). A small change needs a larger prior."""

    sizes: np.ndarray
    priors: np.ndarray


RISES = Alternatives(np.array([1.3, 1.8, 4]), np.array([0.6, 0.3, 0.1]))
"""Factors on the odds of a bad event."""
SHIFTS = Alternatives(np.array([-1, -0.3, 0.3, 1]), np.array([0.1, 0.4, 0.4, 0.1]))
"""In standard deviations."""

_RANK_STEPS = 32
_SCORES = [NormalDist().inv_cdf((cell + 0.5) / _RANK_STEPS) for cell in range(_RANK_STEPS)]
_RATIOS = np.exp(np.outer(_SCORES, SHIFTS.sizes))
_RATIOS /= _RATIOS.mean(0)


@dataclass
class EventCounts:
    """The baseline of a yes-or-no event, such as a failure."""

    bad: int = 0
    total: int = 0

    def observe(self, bad: bool, rises: np.ndarray) -> np.ndarray:
        """Count the event, and return (1, B) ratios. The unknown rate has Jeffreys' prior."""
        chance = (self.bad + 0.5) / (self.total + 1)
        self.bad, self.total = self.bad + bad, self.total + 1
        return (rises**bad / (1 + chance * (rises - 1)))[None]


@dataclass
class Histogram:
    """The baseline of F numbers per episode. The first episodes' values are the bin edges.

    With a count of one to begin with in each bin, the next value falls in a bin with probability in
    proportion to its count: Polya's urn. So while the order of episodes does not matter, ranks are
    independent and uniform, whatever the distribution. The state never grows.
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

    def observe(self, values: np.ndarray, uniforms: Uniforms) -> np.ndarray:
        """Count the values, and return (F, B) ratios for `SHIFTS`."""
        return _RATIOS[
            np.minimum((self.rank(values, uniforms) * _RANK_STEPS).astype(int), _RANK_STEPS - 1)
        ]

    def rank(self, values: np.ndarray, uniforms: Uniforms) -> np.ndarray:
        """(F,) float32 to (F,)."""
        under = np.where(self.ties < uniforms[0], self.edges <= values, self.edges < values)
        bins = under.sum(0)
        if len(self.edges) < EDGES:
            self.edges = np.vstack([self.edges, values])
            self.ties = np.vstack([self.ties, uniforms[:1]])
            return (bins + uniforms[1]) / len(self.edges)
        own, upto = (np.arange(len(values)), bins), self.counts.cumsum(1)
        ranks = (upto[own] - (1 - uniforms[1]) * self.counts[own]) / upto[0, -1]
        self.counts[own] += 1
        return ranks
