"""Recorded conditions: which kind an episode is of, and which values are new."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

SETTLED = 100
"""A condition's values are simply learnt for this many episodes."""
REPEATED = 5
"""A new value is told once it has come this often, so a slip of the keyboard is not."""
MOST_VALUES = 20
"""A condition with more is a serial number or a measurement, and is ignored."""


@dataclass
class Conditions:
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    """By name and value."""
    untold: list[tuple[str, str]] = field(default_factory=list)

    def add(self, conditions: Mapping[str, str], ignored: Collection[str]) -> list[tuple[str, str]]:
        """Count one episode. Returns the names and values to tell of now."""
        news = []
        for name, value in self._watched(conditions, ignored).items():
            counts = self.counts.setdefault(name, {})
            if value not in counts and sum(counts.values()) >= SETTLED:
                self.untold.append((name, value))
            counts[value] = counts.get(value, 0) + 1
            if counts[value] == REPEATED and (name, value) in self.untold:
                self.untold.remove((name, value))
                news.append((name, value))
        return news

    def kind(self, conditions: Mapping[str, str], ignored: Collection[str]) -> str:
        return json.dumps(self._watched(conditions, ignored), sort_keys=True)

    def _watched(self, conditions: Mapping[str, str], ignored: Collection[str]) -> dict[str, str]:
        return {
            name: value
            for name, value in conditions.items()
            if name not in ignored and len(self.counts.get(name, ())) <= MOST_VALUES
        }
