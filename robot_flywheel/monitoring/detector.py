"""Adding up the bets: a Shiryaev-Roberts e-detector.

Each episode brings a stake, and all that has been staked rides on it, at fair odds. An alarm
is wealth reaching 1, and takes that wealth away. Fair bets make no wealth on average, so the
expected number of false alarms is at most the sum of the stakes, however often anyone looks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robot_flywheel.monitoring.arrays import Array


@dataclass
class Detector:
    """Each array is (F, B): a number that is watched, and a bet on it."""

    wealth: Array
    best: Array
    """What the most successful single stake has become."""
    since: Array
    """The episode that brought that stake."""

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64))

    def play(self, stakes: np.ndarray, paid: np.ndarray, row: int) -> bool:
        """Whether this episode raises the alarm. `stakes`, (B,), is shared among the numbers."""
        stake = stakes / len(paid)
        self.since[self.best < stake] = row
        np.maximum(self.best, stake, out=self.best)
        self.best *= paid
        self.wealth += stake
        self.wealth *= paid
        return bool(self.wealth.sum() >= 1)

    def blame(self) -> tuple[int, int]:
        """The number that changed most surely, and the episode at which it likeliest began to."""
        number = int(self.wealth.sum(1).argmax())
        return number, int(self.since[number, self.best[number].argmax()])
