"""Success, takeovers and drift, for each robot and for the fleet."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from robot_flywheel.monitoring.bets import RISES, SHIFTS, Histogram, Luck, Tally
from robot_flywheel.monitoring.budget import Allowance, Calendar
from robot_flywheel.monitoring.detector import Detector

Signal: TypeAlias = Literal["success", "takeovers", "drift"]

SHARES = {"success": 0.55, "takeovers": 0.1, "drift": 0.3, "promotion": 0.05}
"""Of the budget of false alarms."""
_POOLED = 0.6
"""The fleet's part of a stake. The rest is the robot's."""
_RELEASES = 3
"""How many releases keep their baselines: those that ran last."""
_KINDS = 50
"""A robot's later kinds of episode share one baseline."""


class Reading(NamedTuple):
    """What one episode says of one signal. A name that is not known is empty."""

    row: int
    id: str
    day: int
    """An ordinal."""
    release: str
    robot: str
    kind: str
    """Its conditions. It is only compared with its own kind, so the mix of them may change."""
    values: np.ndarray
    """(1,) whether it failed or was taken over, or (F,) float32 summaries."""

    @property
    def luck(self) -> Luck:
        digest = hashlib.sha256(self.id.encode()).digest()
        return int.from_bytes(digest[:6], "big") / 2**48, int.from_bytes(digest[-6:], "big") / 2**48


class Change(NamedTuple):
    signal: Signal
    release: str
    robot: str | None
    """None for the fleet."""
    number: int
    """Which of the values changed."""
    since: int
    until: int
    """The rows of the episodes at which it likeliest began, and at which it was sure."""


@dataclass
class Track:
    """One robot's part in a stream. The baselines are by kind."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    histograms: dict[str, Histogram] = field(default_factory=dict)
    detector: Detector | None = None

    def paid(self, signal: Signal, reading: Reading) -> np.ndarray:
        kinds = self.histograms or self.tallies
        kind = reading.kind if reading.kind in kinds or len(kinds) < _KINDS else "*"
        if signal == "drift":
            if kind not in self.histograms:
                self.histograms[kind] = Histogram.empty(len(reading.values))
            return self.histograms[kind].pay(reading.values, reading.luck)
        return self.tallies.setdefault(kind, Tally()).pay(bool(reading.values[0]), RISES.sizes)


@dataclass
class Stream:
    """One signal under one release. Robots need not be alike: the fleet pools their bets."""

    robots: dict[str, Track] = field(default_factory=dict)
    fleet: Detector | None = None

    def add(self, signal: Signal, reading: Reading, stake: float) -> Change | None:
        """After a change the new level is the baseline, so only a further one is told again."""
        track, row = self.robots.setdefault(reading.robot, Track()), reading.row
        paid, shares = track.paid(signal, reading), (SHIFTS if signal == "drift" else RISES).shares
        pooled = stake * _POOLED if len(self.robots) > 1 else 0
        own = track.detector = track.detector or Detector.empty(paid.shape)
        if own.play((stake - pooled) * shares, paid, row):
            self.robots[reading.robot], self.fleet = Track(), None
            return Change(signal, reading.release, reading.robot, *own.blame(), row)
        if pooled:
            fleet = self.fleet = self.fleet or Detector.empty(paid.shape)
            if fleet.play(pooled * shares, paid, row):
                self.robots, self.fleet = {name: Track() for name in self.robots}, None
                return Change(signal, reading.release, None, *fleet.blame(), row)
        return None


@dataclass
class Signals:
    calendar: Calendar = field(default_factory=Calendar)
    allowances: dict[Signal, Allowance] = field(default_factory=dict)
    releases: dict[str, dict[Signal, Stream]] = field(default_factory=dict)
    """The one that ran last is last."""

    def add(self, signal: Signal, readings: Sequence[Reading], a_year: float) -> list[Change]:
        """Give each reading once, oldest first. `a_year` is the budget of all signals together."""
        if not readings:
            return []
        self.calendar.cover(reading.day for reading in readings)
        allowance = self.allowances.setdefault(signal, Allowance())
        stake = allowance.stake(len(readings), self.calendar, a_year * SHARES[signal])
        changes = []
        for reading in readings:
            streams = self.releases[reading.release] = self.releases.pop(reading.release, {})
            if change := streams.setdefault(signal, Stream()).add(signal, reading, stake):
                changes.append(change)
        return changes

    def prune(self, in_use: Iterable[str | None]) -> None:
        keep = {*in_use, *list(self.releases)[-_RELEASES:]}
        self.releases = {name: one for name, one in self.releases.items() if name in keep}
