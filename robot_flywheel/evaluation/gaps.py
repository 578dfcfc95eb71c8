"""The difference between two independent estimates."""

from math import hypot

from robot_flywheel.evaluation.rates import Rate
from robot_flywheel.schema import Frozen


class Gap(Frozen):
    """One share minus another, with an approximate 95% interval."""

    value: float
    low: float
    high: float


def minus(first: Rate | Gap, second: Rate | Gap) -> Gap:
    """Newcombe's square-and-add of the two intervals."""
    value = first.value - second.value
    return Gap(
        value=value,
        low=value - hypot(first.value - first.low, second.high - second.value),
        high=value + hypot(first.high - first.value, second.value - second.low),
    )
