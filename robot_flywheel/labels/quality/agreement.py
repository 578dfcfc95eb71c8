"""How well annotators agree. A unit is the values that they gave to one episode."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from math import fsum, sqrt
from typing import Any, NamedTuple

_Z_99 = 2.326
_EVEN = 0.5
"""How often two labels differ by chance, if there are two classes and they are equally common.

Alpha divides by the chance of differing, which nears 0 when nearly all labels are the same. One
slip in 60 then gives an alpha of 0. So annotators are judged against a chance of at least this.
"""


class Agreement(NamedTuple):
    """On one field."""

    alpha: float | None
    share: float | None
    """Of the pairs of labels on one episode, those that agree."""

    def is_under(self, threshold: float) -> bool:
        if self.alpha is None or self.alpha >= threshold:
            return False
        return self.share is None or 1 - (1 - self.share) / _EVEN < threshold

    def words(self, threshold: float) -> str:
        """As in `92% of pairs (alpha 0.81)`. Empty if nothing was measured."""
        if self.share is None:
            return "" if self.alpha is None else f"{self.alpha:z.2f}"
        remark = self.remark(threshold)
        return f"{self.percent} of pairs" + (f" ({remark})" if remark else "")

    @property
    def percent(self) -> str:
        """100% only if every pair agrees."""
        return f"{min(self.share or 0, 1 if self.share == 1 else 0.99):.0%}"

    def remark(self, threshold: float) -> str:
        if self.alpha is None:
            return ""
        if self.is_under(threshold):
            return f"alpha {self.alpha:z.2f}, under the {threshold:g} wanted"
        if self.alpha < threshold:
            return f"alpha is {self.alpha:z.2f} only because the labels hardly vary"
        return f"alpha {self.alpha:z.2f}"


def share_agreeing(units: Iterable[Sequence[Any]], tolerance: float = 0) -> float | None:
    """Numbers agree if they are within `tolerance`. None with no overlap."""
    pairs = [pair for unit in units for pair in combinations(unit, 2)]
    agreeing = sum(abs(a - b) <= tolerance if tolerance else a == b for a, b in pairs)
    return agreeing / len(pairs) if pairs else None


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
        """As `Agreement.is_under`, for classes and with 99% confidence.

        This takes Wilson's lower limit for the share of units in disagreement.
        """
        if not self.expected:
            return False
        share, pull = self.observed, _Z_99**2 / self.units
        margin = sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
        least = (share + pull / 2 - margin) / (1 + pull)
        return 1 - least / max(self.expected, _EVEN) < threshold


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
