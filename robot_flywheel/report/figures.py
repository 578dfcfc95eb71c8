"""Numbers as a report writes them."""

import math
from datetime import date

from robot_flywheel.stats.difference import Difference
from robot_flywheel.stats.rates import Rate


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.001), 0.999):.1%}" if 0 < share < 1 else f"{share:.0%}"


def doubt(rate: Rate) -> str:
    return f"{percent(rate.low)[:-1]} to {percent(rate.high)[:-1]}, n\xa0=\xa0{rate.n:,}"


def in_full(rate: Rate) -> str:
    return f"{percent(rate.value)} ({doubt(rate)})"


def points(share: float) -> str:
    return _with_minus(f"{100 * share:+z.1f}")


def amount(value: float) -> str:
    return _with_minus(f"{value:z,.0f}" if abs(value) >= 10 else f"{value:z.1f}")


def span(gap: Difference, as_points: bool = False) -> str:
    return " to ".join(map(points if as_points else amount, (gap.low, gap.high)))


def extent(ends: tuple[float, float]) -> str:
    """To two digits of its width."""
    low, high = ends
    digits = max(1 - math.floor(math.log10(high - low or abs(high) or 1)), 0)
    return _with_minus(f"{low:z,.{digits}f} to {high:z,.{digits}f}")


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def _with_minus(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")
