"""A guard for outcomes whose only order is that of a sheet's rows.

A sheet sorted with its successes first looks like a long winning run, and a sequential test would
stop before it met a failure.
"""

from collections.abc import Sequence
from itertools import groupby
from math import comb

_UNLIKELY = 0.01


def looks_sorted(outcomes: Sequence[bool]) -> bool:
    """Whether chance would hardly give so few runs: the exact Wald-Wolfowitz test, one-sided."""
    good, bad = sum(outcomes), len(outcomes) - sum(outcomes)
    if not good or not bad:
        return False
    orders = 0
    for runs in range(2, sum(1 for _ in groupby(outcomes)) + 1):
        more, fewer = (runs - 1) // 2, runs // 2 - 1
        orders += comb(good - 1, more) * comb(bad - 1, fewer)
        orders += comb(good - 1, fewer) * comb(bad - 1, more)
    return orders / comb(good + bad, good) < _UNLIKELY


def interleaved(outcomes: Sequence[bool]) -> list[bool]:
    """The same outcomes, ordered so that no prefix has a higher success rate than the whole.

    The sequential test then says "better" only if the totals alone would.
    """
    good, n = sum(outcomes), len(outcomes)
    return [(k + 1) * good // n > k * good // n for k in range(n)]
