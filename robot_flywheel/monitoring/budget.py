"""Turning false alarms a year into a stake for each episode, whatever the volume."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

GAP_DAYS = 30
"""A day of production also earns for this many idle days before it."""
_RESERVE_DAYS = 7


@dataclass
class Calendar:
    """The days that have earned their allowance. Late, repeated or wild dates cannot upset it."""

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
    """One signal's part of the budget. It never pays out more than the days have brought."""

    left: float = 0
    days: int = 0
    episodes: int = 0

    def stake(self, episodes: int, calendar: Calendar, a_year: float) -> float:
        """For each of these new episodes. About a week's worth is held back for later ones."""
        self.left += (calendar.earned - self.days) / 365.25 * a_year
        self.days, self.episodes = calendar.earned, self.episodes + episodes
        each = self.left / (episodes + _RESERVE_DAYS * self.episodes / len(calendar.worked))
        self.left -= each * episodes
        return each
