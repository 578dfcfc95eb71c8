"""What the three fits share: a logged episode as arrays, and an estimate with its doubt."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy import stats

from robot_flywheel.calibration.record import End
from robot_flywheel.episodes.episode import Floats, Ints

_RESAMPLES = 100
_FALSE_ALARM = 0.002
"""For one value. An observation has dozens."""


class Frames(NamedTuple):
    seen: Floats
    """(T, elements): the flat observation."""
    action: Floats

    def cut(self, length: int) -> Self:
        return self._replace(seen=self.seen[:length], action=self.action[:length])


class Pair(NamedTuple):
    """A logged episode and its replay, of one length. The replay's actions are as executed."""

    real: Frames
    replay: Frames


class Finding(NamedTuple):
    ends: dict[str, End]
    """By scene value. One that is left out cannot be measured."""
    errors: tuple[float, float] | None = None
    """On held-out episodes, with the values in use and with these. None if they are the same."""


Values: TypeAlias = dict[str, float]


def resamples(count: int) -> Ints:
    """(draws, count) rows of a bootstrap."""
    return np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))


def standard_error(statistic: Callable[[Floats], Floats], rows: Floats) -> Floats:
    return np.std([statistic(rows[draw]) for draw in resamples(len(rows))], axis=0, ddof=1)


def centre(rows: Floats) -> Floats:
    """The mean of the middle three fifths."""
    return np.asarray(stats.trim_mean(rows, 0.2))


def clear_of(error: float, episodes: int) -> float:
    """How far an estimate must be from a value to rule it out."""
    return float(error * stats.t.isf(_FALSE_ALARM / 2, max(episodes - 1, 1)))


def end_of(
    value: float, error: float, episodes: int, neutral: float, least: float, doubted: bool = False
) -> End:
    """The neutral value, unless the estimate rules that out and differs by `least`.

    If there is other cause for doubt, one standard error is enough.
    """
    half = max(float(error * stats.t.isf(0.05, max(episodes - 1, 1))), least / 2)
    if abs(value - neutral) > max(error if doubted else clear_of(error, episodes), least):
        return End(value=value, interval=(value - half, value + half), determined=True)
    interval = min(value - half, neutral), max(value + half, neutral)
    return End(value=neutral, interval=interval, determined=True)


def unknown(neutral: float) -> End:
    return End(value=neutral, interval=(neutral, neutral), determined=False)


def values_of(ends: dict[str, End]) -> Values:
    return {name: end.value for name, end in ends.items() if end.determined}


def misfit(scaled: Floats) -> float:
    """It grows slowly, so that what no distortion explains does not drown the rest."""
    return float(np.log1p(np.square(scaled)).mean()) if scaled.size else 0.0


def spread_of(episodes: Sequence[Frames]) -> Floats:
    """Each element's standard deviation, and at least what float32 can tell apart."""
    seen = np.vstack([one.seen for one in episodes])
    return seen.std(axis=0) + 1e-4 * np.abs(seen).max(axis=0) + 1e-9
