"""A Shiryaev-Roberts e-detector.

Each episode adds its alpha, a small share of the false-alarm budget, to the statistic. The
statistic is then multiplied by the episode's likelihood ratio. The monitor raises an alarm when the
statistic reaches 1, and resets it. The ratios average 1 while nothing changes, so the expected
number of false alarms is at most the sum of the alphas, however often it is checked.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from robot_flywheel.monitoring.arrays import Array


@dataclass
class Detector:
    """Each array is (F, B): F monitored numbers, by B alternatives."""

    e_values: Annotated[Array, Field(alias="wealth")]
    best: Array
    """The largest contribution of any one starting episode."""
    since: Array
    """That episode's row."""

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64))

    def update(self, alphas: np.ndarray, ratios: np.ndarray, row: int) -> bool:
        """Whether this episode raises the alarm. `alphas`, (B,), is shared among the F numbers."""
        alpha = alphas / len(ratios)
        self.since[self.best < alpha] = row
        np.maximum(self.best, alpha, out=self.best)
        self.best *= ratios
        self.e_values += alpha
        self.e_values *= ratios
        return bool(self.e_values.sum() >= 1)

    def change_point(self) -> tuple[int, int]:
        """The number with the most evidence, and the row at which its change most likely began."""
        number = int(self.e_values.sum(1).argmax())
        return number, int(self.since[number, self.best[number].argmax()])
