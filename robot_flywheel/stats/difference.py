"""The difference between two independent estimates."""

from math import hypot

from robot_flywheel.schema import Frozen
from robot_flywheel.stats.rates import Rate


class Difference(Frozen):
    """One share minus another, with an approximate 95% interval."""

    value: float
    low: float
    high: float


def minus(first: Rate | Difference, second: Rate | Difference) -> Difference:
    """Newcombe's square-and-add of the two intervals."""
    value = first.value - second.value
    return Difference(
        value=value,
        low=value - hypot(first.value - first.low, second.high - second.value),
        high=value + hypot(first.high - first.value, second.value - second.low),
    )
