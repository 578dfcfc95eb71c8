"""What exploring has cost, against the episodes that the same coin left alone.

Every function takes the table that `catalogue.explored.tosses` gives.
"""

from math import hypot
from typing import TYPE_CHECKING

from robot_flywheel.schema import Frozen
from robot_flywheel.stats.difference import Difference, minus
from robot_flywheel.stats.rates import Rate, exact_rate

if TYPE_CHECKING:  # the record holds a `Cost`, and `status` must start quickly
    import pandas as pd


class Cost(Frozen):
    episodes: int = 0
    """That explored."""
    no_result: int = 0
    success: Rate | None = None
    extra_failures: Difference | None = None
    """A count, among those with a result. None until both kinds of episode have one."""

    @property
    def sentence(self) -> str:
        if not self.episodes:
            return ""
        said = f"{self.episodes:,} episodes explored"
        if self.success:
            said += f", with {self.success.value:.1%} success"
        if extra := self.extra_failures:
            value, low, high = (round(one) for one in (extra.value, extra.low, extra.high))
            said += f" and an estimated {value:,} extra failures ({low:,} to {high:,})"
        return f"{said}.{f' {self.no_result:,} have no result.' if self.no_result else ''}"


def cost_of(tosses: "pd.DataFrame") -> Cost:
    """Each release is compared with itself."""
    parts = []
    for _, rows in tosses.groupby("release"):
        own, others = (failure_rate(rows[rows["explored"] == one]) for one in (True, False))
        if own and others:
            parts.append((own.n, minus(own, others)))
    value = sum(n * gap.value for n, gap in parts)
    extra = Difference(
        value=value,
        low=value - hypot(*(n * (gap.value - gap.low) for n, gap in parts)),
        high=value + hypot(*(n * (gap.high - gap.value) for n, gap in parts)),
    )
    explored = tosses[tosses["explored"]]
    rated = explored[explored["rated"]]
    return Cost(
        episodes=len(explored),
        no_result=len(explored) - len(rated),
        success=exact_rate(int(rated["succeeded"].sum()), len(rated)),
        extra_failures=extra if parts else None,
    )


def failure_rate(rows: "pd.DataFrame") -> Rate | None:
    return exact_rate(int((rows["failed"] & rows["rated"]).sum()), int(rows["rated"].sum()))


def cost_at_worst(tosses: "pd.DataFrame") -> float:
    """Extra failures, if every missing result is a failure when exploring and else a success."""
    total = 0.0
    for _, rows in tosses.groupby("release", dropna=False):
        own, others = rows[rows["explored"]], rows[~rows["explored"]]
        total += (~own["succeeded"]).sum() - len(own) * others["failed"].sum() / max(len(others), 1)
    return total
