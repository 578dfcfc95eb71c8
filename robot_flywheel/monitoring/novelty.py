"""Recorded conditions: which kind an episode is of, and which values are new."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

WARM_UP_EPISODES = 100
"""For this many episodes, a condition's values raise no alarm."""
MIN_REPEATS = 5
"""A new value is reported once it has occurred this often, so a typing error is not."""
MOST_VALUES = 20
"""A condition with more is a serial number or a measurement, and is ignored."""
QUIET_DAYS = 35
"""Values that replace one another more often than this are a series, as lot numbers are."""


@dataclass
class Series:
    """What has followed a condition's latest alarm."""

    usual: list[str]
    """The values from before its first."""
    day: int | None = None
    """When a new value last came, as an ordinal. None once a usual value has come back."""


@dataclass
class Conditions:
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By name and value."""
    unreported: Annotated[list[tuple[str, str]], Field(alias="untold")] = field(
        default_factory=list
    )
    series: dict[str, Series] = field(default_factory=dict)

    def add(
        self,
        conditions: Mapping[str, str],
        ignored: Collection[str],
        day: int = 0,
        dated: bool = False,
    ) -> list[tuple[str, str]]:
        """Count one episode. Returns the names and values to report now.

        `day` is the episode's own if it is `dated`, and otherwise the day that it arrived.
        """
        news = []
        for name, value in self._monitored(conditions, ignored).items():
            counts = self.counts.setdefault(name, {})
            if value not in counts and sum(counts.values()) >= WARM_UP_EPISODES:
                self.unreported.append((name, value))
            counts[value] = counts.get(value, 0) + 1
            series = self.series.get(name)
            # On the day of a changeover one robot may still have the old lot.
            if series and value in series.usual and not (dated and day <= (series.day or 0)):
                series.day = None
            if counts[value] == MIN_REPEATS and (name, value) in self.unreported:
                if self._starts_series(name, day):
                    news.append((name, value))
                self.unreported.remove((name, value))
        return news

    def _starts_series(self, name: str, day: int) -> bool:
        """A second new product runs beside the usual ones, where a second new lot does not."""
        usual = [value for value in self.counts[name] if (name, value) not in self.unreported]
        series = self.series.setdefault(name, Series(usual))
        last, series.day = series.day, day
        return last is None or day - last > QUIET_DAYS

    def kind(self, conditions: Mapping[str, str], ignored: Collection[str]) -> str:
        return json.dumps(self._monitored(conditions, ignored), sort_keys=True)

    def _monitored(self, conditions: Mapping[str, str], ignored: Collection[str]) -> dict[str, str]:
        return {
            name: value
            for name, value in conditions.items()
            if name not in ignored and len(self.counts.get(name, ())) <= MOST_VALUES
        }
