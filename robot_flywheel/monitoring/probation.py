"""Whether a newly promoted release does worse than the previous one, in the same conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from robot_flywheel.monitoring.detector import Detector
from robot_flywheel.monitoring.likelihood_ratios import Alternatives, EventCounts
from robot_flywheel.monitoring.signals import SHARES, Reading

RECENT = 500
"""The previous release is judged by this many results for each robot and kind: its last."""
MIN_RESULTS = 20
"""With fewer earlier results, that robot or product is new, and is not compared."""
_PROMOTIONS_A_YEAR = 4
_CLEARLY_WORSE = Alternatives(np.array([1.8, 4]), np.array([0.7, 0.3]))
"""Only large falls are tested for, so a slight one raises no alarm however much data comes."""


@dataclass
class Probation:
    """A sequential test of the new release's results against the previous release's rates."""

    release: str
    earlier: dict[str, EventCounts]
    tallies: dict[str, EventCounts]
    detector: Detector
    alpha: Annotated[float, Field(alias="stake")]
    last_day: int
    results: int = 0
    successes: int = 0
    expected: float = 0
    """The successes that the previous release would have had, on the same robots and kinds."""
    fallen: bool = False

    @classmethod
    def begin(cls, release: str, earlier: Sequence[Reading], last_day: int, a_year: float) -> Self:
        """`earlier` are the previous release's failures and successes, oldest first."""
        counted: dict[str, EventCounts] = {}
        for reading in reversed(earlier):
            if (tally := counted.setdefault(_stratum(reading), EventCounts())).total < RECENT:
                tally.bad, tally.total = tally.bad + bool(reading.values[0]), tally.total + 1
        known = {stratum: tally for stratum, tally in counted.items() if tally.total >= MIN_RESULTS}
        tallies = {stratum: EventCounts(tally.bad, tally.total) for stratum, tally in known.items()}
        alpha = min(a_year * SHARES["promotion"] / _PROMOTIONS_A_YEAR, 0.01)
        detector = Detector.empty((1, len(_CLEARLY_WORSE.sizes)))
        return cls(release, known, tallies, detector, alpha, last_day)

    def add(self, readings: Iterable[Reading]) -> bool:
        """Whether these results make the fall significant. It returns True at most once."""
        if self.fallen:
            return False
        significant = False
        for reading in readings:
            if reading.day > self.last_day or (stratum := _stratum(reading)) not in self.tallies:
                continue
            self.results += 1
            self.successes += not reading.values[0]
            self.expected += 1 - self.earlier[stratum].bad / self.earlier[stratum].total
            if not significant:
                ratios = self.tallies[stratum].observe(
                    bool(reading.values[0]), _CLEARLY_WORSE.sizes
                )
                significant = self.detector.update(
                    self.alpha * _CLEARLY_WORSE.priors, ratios, reading.row
                )
                self.alpha = 0
        self.fallen = significant and self.successes < self.expected
        return self.fallen


def _stratum(reading: Reading) -> str:
    return f"{reading.robot} {reading.kind}"
