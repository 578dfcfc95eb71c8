"""How well annotators agree. A unit is the values that they gave to one episode."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import fsum, sqrt
from typing import NamedTuple

_Z_99 = 2.326


class Disagreement(NamedTuple):
    """The two terms of Krippendorff's alpha, from the units with two values or more."""

    observed: float
    expected: float
    units: int

    @property
    def alpha(self) -> float | None:
        """None with no overlap, or when only one value was ever given."""
        return 1 - self.observed / self.expected if self.expected else None

    def shown_under(self, threshold: float) -> bool:
        """Whether a nominal alpha is under `threshold` with 99% confidence.

        This takes Wilson's lower limit for the share of units in disagreement.
        """
        if not self.expected:
            return False
        share, pull = self.observed, _Z_99**2 / self.units
        margin = sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
        return 1 - (share + pull / 2 - margin) / (1 + pull) / self.expected < threshold


def nominal(units: Iterable[Sequence[Hashable]]) -> Disagreement:
    """For classes: two values are the same or they are not."""
    paired = [unit for unit in units if len(unit) > 1]
    pooled = [value for unit in paired for value in unit]
    return _terms([_unlike(unit) for unit in paired], _unlike(pooled), len(pooled))


def interval(units: Iterable[Sequence[float]]) -> Disagreement:
    """For numbers: two values differ by the square of their distance."""
    paired = [unit for unit in units if len(unit) > 1]
    pooled = [value for unit in paired for value in unit]
    return _terms([_squares(unit) for unit in paired], _squares(pooled), len(pooled))


def _terms(within: list[float], pooled: float, values: int) -> Disagreement:
    if not values:
        return Disagreement(0, 0, 0)
    return Disagreement(fsum(within) / values, pooled / values, len(within))


def _unlike(values: Sequence[Hashable]) -> float:
    """The sum, over the values, of each one's mean difference from the others."""
    if len(set(values)) < 2:
        return 0
    return (len(values) ** 2 - sum(n * n for n in Counter(values).values())) / (len(values) - 1)


def _squares(values: Sequence[float]) -> float:
    """As `_unlike`, for squared distances."""
    if len(set(values)) < 2:
        return 0
    mean = fsum(values) / len(values)
    return 2 * len(values) * fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
