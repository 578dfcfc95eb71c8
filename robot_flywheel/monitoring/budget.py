"""Dividing the yearly budget of false alarms among episodes, at any production volume."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

GAP_DAYS = 30
"""A production day also adds the budget of up to this many idle days before it."""
_RESERVE_DAYS = 7


@dataclass
class Calendar:
    """The days that have added to the budget. Late, repeated or wrong dates add nothing twice."""

    worked: list[int] = field(default_factory=list)
    earned: int = 0

    def cover(self, days: Iterable[int]) -> None:
        for day in set(days):
            at = bisect_left(self.worked, day)
            if self.worked[at : at + 1] != [day]:
                self.worked.insert(at, day)
                gaps = (later - earlier for earlier, later in pairwise(self.worked))
                self.earned = GAP_DAYS + 1 + sum(min(gap, GAP_DAYS + 1) for gap in gaps)


@dataclass
class Allowance:
    """One signal's part of the budget. It never spends more than the days so far have added."""

    left: float = 0
    days: int = 0
    episodes: int = 0

    def spend(self, episodes: int, calendar: Calendar, a_year: float) -> float:
        """The alpha of each of these new episodes. About a week's budget is kept for later ones."""
        self.left += (calendar.earned - self.days) / 365.25 * a_year
        self.days, self.episodes = calendar.earned, self.episodes + episodes
        each = self.left / (episodes + _RESERVE_DAYS * self.episodes / len(calendar.worked))
        self.left -= each * episodes
        return each
