"""Success, takeovers and drift, for each robot and for the fleet."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from robot_flywheel.monitoring.budget import Allowance, Calendar
from robot_flywheel.monitoring.detector import Detector
from robot_flywheel.monitoring.likelihood_ratios import (
    RISES,
    SHIFTS,
    EventCounts,
    Histogram,
    Uniforms,
)

Signal: TypeAlias = Literal["success", "takeovers", "drift"]

SHARES = {"success": 0.55, "takeovers": 0.1, "drift": 0.3, "promotion": 0.05}
"""Each signal's share of the false-alarm budget."""
_POOLED = 0.6
"""The fleet detector's share of an episode's alpha. The robot's detector gets the rest."""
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
    def uniforms(self) -> Uniforms:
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
    """The rows of the episodes at which it most likely began, and at which it was detected."""


@dataclass
class RobotState:
    """One robot's detector, and its baseline for each combination of conditions."""

    tallies: dict[str, EventCounts] = field(default_factory=dict)
    histograms: dict[str, Histogram] = field(default_factory=dict)
    detector: Detector | None = None

    def observe(self, signal: Signal, reading: Reading) -> np.ndarray:
        kinds = self.histograms or self.tallies
        kind = reading.kind if reading.kind in kinds or len(kinds) < _KINDS else "*"
        if signal == "drift":
            if kind not in self.histograms:
                self.histograms[kind] = Histogram.empty(len(reading.values))
            return self.histograms[kind].observe(reading.values, reading.uniforms)
        return self.tallies.setdefault(kind, EventCounts()).observe(
            bool(reading.values[0]), RISES.sizes
        )


@dataclass
class FleetState:
    """One signal under one release. Each robot has its baselines, and the fleet pools ratios."""

    robots: dict[str, RobotState] = field(default_factory=dict)
    fleet: Detector | None = None

    def add(self, signal: Signal, reading: Reading, alpha: float) -> Change | None:
        """After a change the new level is the baseline, so the same change is reported once."""
        state, row = self.robots.setdefault(reading.robot, RobotState()), reading.row
        ratios = state.observe(signal, reading)
        priors = (SHIFTS if signal == "drift" else RISES).priors
        pooled = alpha * _POOLED if len(self.robots) > 1 else 0
        own = state.detector = state.detector or Detector.empty(ratios.shape)
        if own.update((alpha - pooled) * priors, ratios, row):
            self.robots[reading.robot], self.fleet = RobotState(), None
            return Change(signal, reading.release, reading.robot, *own.change_point(), row)
        if pooled:
            fleet = self.fleet = self.fleet or Detector.empty(ratios.shape)
            if fleet.update(pooled * priors, ratios, row):
                self.robots, self.fleet = {name: RobotState() for name in self.robots}, None
                return Change(signal, reading.release, None, *fleet.change_point(), row)
        return None


@dataclass
class Signals:
    calendar: Calendar = field(default_factory=Calendar)
    allowances: dict[Signal, Allowance] = field(default_factory=dict)
    releases: dict[str, dict[Signal, FleetState]] = field(default_factory=dict)
    """The one that ran last is last."""

    def add(self, signal: Signal, readings: Sequence[Reading], a_year: float) -> list[Change]:
        """Give each reading once, oldest first. `a_year` is the budget of all signals together."""
        if not readings:
            return []
        self.calendar.cover(reading.day for reading in readings)
        allowance = self.allowances.setdefault(signal, Allowance())
        alpha = allowance.spend(len(readings), self.calendar, a_year * SHARES[signal])
        changes = []
        for reading in readings:
            streams = self.releases[reading.release] = self.releases.pop(reading.release, {})
            if change := streams.setdefault(signal, FleetState()).add(signal, reading, alpha):
                changes.append(change)
        return changes

    def prune(self, in_use: Iterable[str | None]) -> None:
        keep = {*in_use, *list(self.releases)[-_RELEASES:]}
        self.releases = {name: one for name, one in self.releases.items() if name in keep}
