"""Runs in the model's units, and the stretches of them that are simulated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask

T = TypeVar("T")
MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    times: Floats
    """(T,) seconds."""
    commands: Floats
    """(T, actuators). Each holds until the next."""
    states: Floats
    """(T, joints)."""
    usable: Mask
    """(T, joints): the positions that count towards an error."""

    @cached_property
    def _integral(self) -> Floats:
        areas = self.commands[:-1] * np.diff(self.times)[:, None]
        return np.vstack([np.zeros(self.commands.shape[1]), areas.cumsum(axis=0)])

    def mean_commands(self, edges: Floats) -> Floats:
        """Between each time and the next. A mean, so that it changes smoothly with a delay."""
        rows = (np.searchsorted(self.times, edges, side="right") - 1).clip(min=0)
        integral = self._integral[rows] + self.commands[rows] * (edges - self.times[rows])[:, None]
        return np.diff(integral, axis=0) / np.diff(edges)[:, None]


class Stretch(NamedTuple):
    """The rows from `start` up to `stop`."""

    track: Track
    start: int
    stop: int

    @classmethod
    def whole(cls, track: Track) -> "Stretch":
        return cls(track, 0, len(track.times))

    @property
    def name(self) -> str:
        return f"{self.track.name}, from {self.times[0]:.1f} s" if self.start else self.track.name

    @property
    def times(self) -> Floats:
        return self.track.times[self.start : self.stop]

    @property
    def states(self) -> Floats:
        return self.track.states[self.start : self.stop]

    @property
    def usable(self) -> Mask:
        return self.track.usable[self.start : self.stop]

    @property
    def known(self) -> Floats:
        """The states, with NaN for those that do not count."""
        return np.where(self.usable, self.states, np.nan)

    @property
    def seconds(self) -> float:
        return float(self.times[-1] - self.times[0])

    def speed(self) -> Floats:
        """At its first row, from that and the two before. A run starts at rest."""
        rows = slice(self.start - 2, self.start + 1)
        if self.start < 2 or not np.diff(self.track.times[rows]).all():
            return np.zeros(self.states.shape[1])
        return np.gradient(self.track.states[rows], self.track.times[rows], axis=0, edge_order=2)[2]

    def ticks(self, period: float) -> Floats:
        """Evenly spaced times that cover it."""
        return self.times[0] + period * np.arange(int(self.seconds / period) + 2)

    def at(self, times: Floats, values: Floats) -> Floats:
        """(T, columns) values of its rows, at other times."""
        return np.column_stack([np.interp(times, self.times, one) for one in values.T])

    def cut(self, seconds: float) -> list["Stretch"]:
        """Into equal parts of about this length."""
        count = max(1, min(round(self.seconds / seconds), (self.stop - self.start) // MIN_ROWS))
        edges = np.linspace(self.start, self.stop, count + 1).astype(int).tolist()
        return [Stretch(self.track, start, stop) for start, stop in pairwise(edges)]


class Motion(NamedTuple):
    """A stretch as it was logged and as it was predicted, to be drawn."""

    run: str
    joints: list[str]
    times: Floats
    real: Floats
    usable: Mask
    predicted: dict[str, Floats]

    @property
    def best(self) -> Floats:
        return list(self.predicted.values())[-1]

    @classmethod
    def of(cls, stretch: Stretch, joints: list[str], predicted: dict[str, Floats]) -> "Motion":
        name, times, real = stretch.track.name, stretch.times, stretch.states
        return cls(name, joints, times, real, stretch.usable, predicted)


def spans(mask: Mask) -> list[tuple[int, int]]:
    """The start and stop of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [(int(start), int(stop)) for start, stop in edges]


def evenly(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of them, spread from first to last."""
    count = min(count, len(items))
    return [items[int((i + 0.5) * len(items) / count)] for i in range(count)]


def duration(stretches: Iterable[Stretch]) -> float:
    return sum(stretch.seconds for stretch in stretches)


def period_of(stretches: Iterable[Stretch]) -> float:
    steps = np.concatenate([np.diff(stretch.times) for stretch in stretches])
    return float(np.median(steps[steps > 0]))


def squared_errors(
    stretches: Sequence[Stretch], predicted: Sequence[Floats]
) -> tuple[Floats, Floats]:
    """For each joint, their sum and their number."""
    usable = np.concatenate([stretch.usable for stretch in stretches])
    errors = np.concatenate(predicted) - np.concatenate([stretch.states for stretch in stretches])
    return ((errors * usable) ** 2).sum(axis=0), usable.sum(axis=0).astype(float)
