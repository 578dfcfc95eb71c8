"""How episodes spread over tasks, objects, conditions, days and operators."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from robot_flywheel.episodes.episode import Origin

THIN = 0.5
"""A value is thin if it has less than this share of what an even spread would give it."""

_ALWAYS = ("day", "operator")


class Coverage(NamedTuple):
    """The spread over one fact."""

    episodes: dict[str, int]
    """For each value that is stated."""
    unstated: int
    balance: float | None
    """The rarest value's episodes over the commonest's. None with fewer than two values."""
    thin: list[str]

    def describe(self) -> str:
        if not self.episodes:
            return "not stated"
        commonest = Counter(self.episodes).most_common(8)
        text = ", ".join(f"{value} {count:,}" for value, count in commonest)
        text += f" and {more} more" if (more := len(self.episodes) - len(commonest)) else ""
        text += f"; {self.unstated:,} not stated" if self.unstated else ""
        text += f"; balance {self.balance:.2f}" if self.balance else ""
        return text + (f"; thin: {', '.join(self.thin[:8])}" if self.thin else "")


def facts_of(origin: Origin) -> dict[str, object]:
    day = origin.day or (origin.started_at and origin.started_at.date())
    stated = {"day": day, "operator": origin.operator, "robot": origin.robot, "task": origin.task}
    return stated | {f"conditions.{name}": value for name, value in origin.conditions.items()}


def coverage(episodes: Iterable[Mapping[str, object]]) -> dict[str, Coverage]:
    """From each episode's facts, in which None means not stated. An object is a condition."""
    counts: dict[str, Counter[str]] = defaultdict(Counter, {fact: Counter() for fact in _ALWAYS})
    total = 0
    for facts in episodes:
        total += 1
        for fact, value in facts.items():
            if value is not None:
                counts[fact][str(value)] += 1
    return {fact: _spread(counts[fact], total) for fact in sorted(counts)}


def _spread(counts: Counter[str], total: int) -> Coverage:
    ordered, stated = dict(sorted(counts.items())), counts.total()
    return Coverage(
        episodes=ordered,
        unstated=total - stated,
        balance=min(counts.values()) / max(counts.values()) if len(counts) > 1 else None,
        thin=[value for value, count in ordered.items() if count < THIN * stated / len(counts)],
    )
