"""Whether a release that was just promoted does worse than the one before it, like for like."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from robot_flywheel.monitoring.bets import Bets, Tally
from robot_flywheel.monitoring.detector import Detector
from robot_flywheel.monitoring.signals import SHARES, Reading

RECENT = 500
"""The previous release is judged by this many results for each robot and kind: its last."""
ENOUGH = 20
"""With fewer, that robot or product is new, and no fault of the release."""
_PROMOTIONS_A_YEAR = 4
_CLEARLY_WORSE = Bets(np.array([1.8, 4]), np.array([0.7, 0.3]))
"""These lose on a slight fall, however many results show it."""


@dataclass
class Probation:
    """The new release's results are bet on at the old one's odds, with one stake at the start."""

    release: str
    earlier: dict[str, Tally]
    tallies: dict[str, Tally]
    detector: Detector
    stake: float
    last_day: int
    results: int = 0
    successes: int = 0
    expected: float = 0
    """The successes that the previous release would have had, on the same robots and kinds."""
    fallen: bool = False

    @classmethod
    def begin(cls, release: str, earlier: Sequence[Reading], last_day: int, a_year: float) -> Self:
        """`earlier` are the previous release's failures and successes, oldest first."""
        counted: dict[str, Tally] = {}
        for reading in reversed(earlier):
            if (tally := counted.setdefault(_like(reading), Tally())).total < RECENT:
                tally.bad, tally.total = tally.bad + bool(reading.values[0]), tally.total + 1
        known = {like: tally for like, tally in counted.items() if tally.total >= ENOUGH}
        tallies = {like: Tally(tally.bad, tally.total) for like, tally in known.items()}
        stake = min(a_year * SHARES["promotion"] / _PROMOTIONS_A_YEAR, 0.01)
        detector = Detector.empty((1, len(_CLEARLY_WORSE.sizes)))
        return cls(release, known, tallies, detector, stake, last_day)

    def add(self, readings: Iterable[Reading]) -> bool:
        """Whether these make the fall clear. It is true once at most."""
        if self.fallen:
            return False
        sure = False
        for reading in readings:
            if reading.day > self.last_day or (like := _like(reading)) not in self.tallies:
                continue
            self.results += 1
            self.successes += not reading.values[0]
            self.expected += 1 - self.earlier[like].bad / self.earlier[like].total
            if not sure:
                paid = self.tallies[like].pay(bool(reading.values[0]), _CLEARLY_WORSE.sizes)
                sure = self.detector.play(self.stake * _CLEARLY_WORSE.shares, paid, reading.row)
                self.stake = 0
        self.fallen = sure and self.successes < self.expected
        return self.fallen


def _like(reading: Reading) -> str:
    return f"{reading.robot} {reading.kind}"
