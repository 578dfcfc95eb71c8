"""How well simulation predicted the site, and which way the site is going."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

from pydantic import Field

from robot_flywheel.schema import Frozen
from robot_flywheel.stats.difference import Difference, minus
from robot_flywheel.stats.ranking import MIN_POLICIES, correlation, correlation_interval, mmrv
from robot_flywheel.stats.rates import Rate, exact_rate

WINDOW = 3
"""The measured cycles over which a plateau must hold."""
FLAT = 0.05
"""A plateau rules out a gain of this much."""
CLOSED = 0.02
"""A gap shown to be under this is closed."""

Direction: TypeAlias = Literal["rising", "falling", "closing", "widening", "plateau", "unclear"]


class ReleaseRates(Frozen):
    """One release, in simulation and at the site."""

    release: str
    simulated: Rate
    site: Rate
    source: Literal["production", "trials", "canary"]
    cycles: tuple[int, ...] = Field(description="When the site's figure was measured.")


class Prediction(Frozen):
    releases: tuple[ReleaseRates, ...]
    correlation: Difference | None = Field(None, description="Pearson's r, with its 95% interval.")
    mmrv: float | None = None
    summary: str


class Quarter(Frozen):
    """One cycle's production, and what the release that ran it had scored in simulation."""

    cycle: int
    release: str | None
    site: Rate
    simulated: Rate | None = None

    @property
    def gap(self) -> Difference:
        assert self.simulated, "a quarter with no simulated figure has no gap"
        return minus(self.simulated, self.site)


class Trend(Frozen):
    direction: Direction
    since: int = Field(description="The cycle that the latest is compared with.")
    change: Difference
    stalled: bool = Field(description="Whether it got worse, or a whole window shows no gain.")
    summary: str


def pooled(rates: Sequence[Rate]) -> Rate:
    """One rate over all their episodes."""
    if len(rates) == 1:
        return rates[0]
    worth = [_worth(one) for one in rates]
    successes = sum(one.value * count for one, count in zip(rates, worth, strict=True))
    rate = exact_rate(round(successes), sum(worth))
    assert rate is not None
    return rate.but(n=sum(one.n for one in rates))


def _worth(rate: Rate) -> int:
    """In counted episodes. A log that an audit has corrected is less sure than its n says."""
    counted = exact_rate(round(rate.value * rate.n), rate.n)
    if not counted or rate.high - rate.low <= counted.high - counted.low:
        return rate.n
    return math.ceil(rate.n * ((counted.high - counted.low) / (rate.high - rate.low)) ** 2)


def prediction(releases: Sequence[ReleaseRates]) -> Prediction:
    """Rates whose intervals all overlap have no order, so nothing is correlated with them."""
    count = len(releases)
    site, sim = [one.site for one in releases], [one.simulated for one in releases]
    found = Prediction(
        releases=tuple(releases),
        summary=f"Correlating simulated and site success needs {MIN_POLICIES} releases "
        f"measured in both, and there {'is' if count == 1 else 'are'} {count}.",
    )
    if count < MIN_POLICIES:
        return found
    if _alike(sim):
        return found.but(
            summary=f"Simulation does not tell the {count} releases apart ({_span(sim)}, against "
            f"{_span(site)} at the site), so there is no correlation or MMRV to give."
        )
    values = [rate.value for rate in site], [rate.value for rate in sim]
    r, violation = correlation(*values), mmrv(*values)
    if r is None or _alike(site):
        return found.but(
            mmrv=violation,
            summary=f"The site does not tell the {count} releases apart ({_span(site)}), so there "
            f"is no correlation to give. MMRV is {violation:.3f}.",
        )
    low, high = correlation_interval(r, count)
    return found.but(
        correlation=Difference(value=r, low=low, high=high),
        mmrv=violation,
        summary=f"Across {count} releases, simulated and site success have a correlation of "
        f"{r:.2f} ({low:.2f} to {high:.2f}) and an MMRV of {violation:.3f}. The site's figures "
        "are from different cycles, so they include any change in the site.",
    )


def production_trend(quarters: Sequence[Quarter]) -> Trend | None:
    """`quarters` are oldest first. None with fewer than two."""
    if len(quarters) < 2:
        return None
    now = quarters[-1]
    then, gain = _against(quarters, lambda one: minus(now.site, one.site))
    direction = _direction(gain, len(quarters), "rising", "falling")
    summary = (
        f"Production success {_SAID[direction]}: {then.site.value:.1%} in cycle {then.cycle} and "
        f"{now.site.value:.1%} in cycle {now.cycle} ({_points(gain)})."
    )
    if direction in ("rising", "falling") and now.release and now.release == then.release:
        summary += f" {now.release} ran both, so it is the site that changed."
    stalled = direction == "falling" or (direction != "rising" and len(quarters) >= WINDOW)
    return Trend(
        direction=direction, since=then.cycle, change=gain, stalled=stalled, summary=summary
    )


def gap_trend(quarters: Sequence[Quarter]) -> Trend | None:
    """Of simulated minus production success. None unless the latest and another have both."""
    known = [one for one in quarters if one.simulated]
    if len(known) < 2 or known[-1] != quarters[-1]:
        return None
    now = known[-1]

    def narrowing(one: Quarter) -> Difference:
        # A release is simulated once, so between its own cycles that figure adds no doubt.
        return minus(now.site, one.site) if one.release == now.release else minus(one.gap, now.gap)

    then, gain = _against(known, narrowing)
    direction = _direction(gain, len(known), "closing", "widening")
    change = Difference(value=-gain.value, low=-gain.high, high=-gain.low)
    said = "has closed" if now.gap.high < CLOSED else _SAID[direction]
    return Trend(
        direction=direction,
        since=then.cycle,
        change=change,
        stalled=direction == "widening" or (direction != "closing" and len(known) >= WINDOW),
        summary=f"The gap to simulation {said}: {100 * then.gap.value:.1f} points in cycle "
        f"{then.cycle} and {100 * now.gap.value:.1f} in cycle {now.cycle} ({_points(change)}).",
    )


def starting_point(quarter: Quarter) -> str:
    """For the first measured cycle."""
    if quarter.simulated is None:
        figure = f"Production success starts at {quarter.site.value:.1%}"
    else:
        value, low, high = (100 * x for x in dict(quarter.gap).values())
        figure = f"The gap to simulation starts at {value:.1f} points ({low:.1f} to {high:.1f})"
    return f"{figure}, in cycle {quarter.cycle}. A trend needs two measured cycles."


_SAID: dict[Direction, str] = {
    "rising": "is rising",
    "falling": "is falling",
    "closing": "is closing",
    "widening": "is widening",
    "plateau": "is on a plateau",
    "unclear": "is not shown to have moved",
}


def _against(
    quarters: Sequence[Quarter], gain_since: Callable[[Quarter], Difference]
) -> tuple[Quarter, Difference]:
    """The nearest earlier cycle of the window from which the latest differs, or else its first."""
    gains = [(one, gain_since(one)) for one in quarters[-WINDOW:-1]]
    shown = [(one, gain) for one, gain in gains if gain.low > 0 or gain.high < 0]
    return shown[-1] if shown else gains[0]


def _direction(gain: Difference, cycles: int, better: Direction, worse: Direction) -> Direction:
    if gain.low > 0:
        return better
    if gain.high < 0:
        return worse
    return "plateau" if cycles >= WINDOW and gain.high < FLAT else "unclear"


def _alike(rates: Sequence[Rate]) -> bool:
    return max(rate.low for rate in rates) <= min(rate.high for rate in rates)


def _span(rates: Sequence[Rate]) -> str:
    least, most = (f"{pick(rate.value for rate in rates):.1%}" for pick in (min, max))
    return f"all {most}" if least == most else f"{least} to {most}"


def _points(change: Difference) -> str:
    value, low, high = (f"{100 * x:+z.1f}" for x in (change.value, change.low, change.high))
    return f"{value} points, 95% interval {low} to {high}"
