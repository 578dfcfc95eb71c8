"""A threshold on a score that flags no more than a stated share of successes."""

import math

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.schema import Frozen


class Threshold(Frozen):
    value: float | None = Field(description="Higher scores are flagged. Null if too few set it.")
    successes: int = Field(description="How many successes were set aside to calibrate it.")
    false_alarm_rate: float = Field(description="The share of successes that it may flag.")

    def describe(self, group: str) -> str:
        rate = f"{100 * self.false_alarm_rate:g}% false alarms"
        if self.value is None:
            return (
                f"The score of {group} has no threshold: {rate} take "
                f"{2 * successes_needed(self.false_alarm_rate):,} known successes."
            )
        return (
            f"The score of {group} has a threshold of {self.value:.3f}, "
            f"set on {self.successes:,} successes for {rate}."
        )


def successes_needed(false_alarm_rate: float) -> int:
    return max(math.ceil(round(1 / false_alarm_rate, 9)) - 1, 1)


def calibrate(scores: Floats, false_alarm_rate: float) -> Threshold:
    """The split conformal threshold, from the scores of n successes that did not fit the score.

    A new success is equally likely to take any of the n + 1 ranks among them, so it exceeds the
    k-th highest with a chance of at most k / (n + 1).
    """
    k = min(math.floor(round((len(scores) + 1) * false_alarm_rate, 9)), len(scores))
    value = float(np.sort(scores)[-k]) if k else None
    return Threshold(value=value, successes=len(scores), false_alarm_rate=false_alarm_rate)
