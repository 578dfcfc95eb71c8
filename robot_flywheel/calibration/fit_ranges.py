"""Measuring a cell's ranges on each robot, and over the fleet."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from robot_flywheel.calibration.calibrated_cell import draw_models
from robot_flywheel.calibration.cell_replay import LoggedEpisode, Replays
from robot_flywheel.calibration.evidence import Effect, Evidence, effects_of
from robot_flywheel.calibration.ranges import (
    Axis,
    around,
    hidden_range,
    only_outside,
    shown_range,
    without_outliers,
)
from robot_flywheel.calibration.record import Calibration, Measured
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.sim.world import World

_SCOUTS, _SCOUTING_PASSES = 6, 2
_QUANTILES = 21
_DRAWS = 4


class FittedRanges(NamedTuple):
    robots: dict[str, dict[str, Measured]]
    ranges: dict[str, Range]
    """The fleet's: wide enough for every robot."""
    usual: dict[str, tuple[float, ...]]
    effects: dict[str, Effect]
    replays: Replays
    """The robots' episodes, and then the failures."""
    evidence: Evidence


def fit_ranges(
    reader: SceneReader,
    fleet: Mapping[str, Sequence[LoggedEpisode]],
    failures: Sequence[LoggedEpisode],
    earlier: Calibration | None,
    settings: CalibrationSettings,
    seed: int,
) -> FittedRanges:
    """Each robot's episodes are a fair sample, most telling first. Only the first are replayed.

    `failures` are replayed beside them. They are no fair sample, so they move no range.
    """
    trained = reader.cell.ranges
    in_use = trained | (earlier.ranges if earlier else {})
    chosen = {robot: mine[: settings.episodes_per_robot] for robot, mine in fleet.items()}
    fair = [one for mine in chosen.values() for one in mine]
    start = {name: float(np.mean(in_use[name])) for name in reader.hidden}
    scouts = Replays(reader, fair[:: len(fair) // _SCOUTS + 1])
    effects = effects_of(scouts, start)
    # One value is varied at a time, so where several shape the motion they must be close first.
    coupled = list(effects.values()).count("motion") > 1
    for _ in range(_SCOUTING_PASSES * coupled):
        found = Evidence(scouts, effects, start).supposed
        start = {name: float(np.median(found[name])) for name in start}
    replays = Replays(reader, [*fair, *failures])
    evidence = Evidence(replays, effects, start)

    owners = np.array([robot for robot, mine in chosen.items() for _ in mine])
    robots, everyone = {}, []
    for robot, mine in fleet.items():
        hidden = {name: np.full(len(mine), start[name]) for name in start}
        everyone.append(read := reader.values([one.episode for one in mine], hidden))
        shown = [name for name in reader.shown if name in trained]
        robots[robot] = {name: shown_range(read[name], trained[name], seed) for name in shown}
        # What moves the first frame cannot be told from where the object was.
        for name in (n for n in start if effects[n] != "none" and n not in reader.shifting):
            measured = hidden_range(
                Axis.around(name, trained[name]),
                evidence.likelihood[name][: len(fair)][owners == robot],
                trained[name],
                earlier.robots.get(robot, {}).get(name) if earlier else None,
                settings.drift,
            )
            mimicked = coupled and effects[name] == "motion"
            robots[robot][name] = only_outside(measured, trained[name]) if mimicked else measured
    usual = {
        name: _quantiles(np.concatenate([read[name] for read in everyone]))
        for name in reader.shown
        if name not in trained
    }
    return FittedRanges(robots, _envelope(robots, in_use), usual, effects, replays, evidence)


def _quantiles(values: Floats) -> tuple[float, ...]:
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return tuple(np.quantile(without_outliers(values), levels, method="nearest").tolist())


def _envelope(
    robots: Mapping[str, Mapping[str, Measured]], before: Mapping[str, Range]
) -> dict[str, Range]:
    return {
        name: fleet.over(before[name])
        for name, fleet in fleet_of(robots).items()
        if fleet.low.determined or fleet.high.determined
    }


def fleet_of(robots: Mapping[str, Mapping[str, Measured]]) -> dict[str, Measured]:
    """The outermost ends, among the robots that determine them if any does."""
    return {
        name: Measured(
            low=min(
                (one[name].low for one in robots.values()), key=lambda e: (-e.determined, e.value)
            ),
            high=max(
                (one[name].high for one in robots.values()), key=lambda e: (e.determined, e.value)
            ),
        )
        for name in next(iter(robots.values()))
    }


def prediction_error(
    replays: Replays,
    ranges: Mapping[str, Range],
    effects: Mapping[str, Effect],
    dynamics: Callable[[World], None] | None = None,
) -> float:
    """The energy score of replays whose hidden values are drawn from `ranges`. Lower is better.

    That is their mean misfit less half their misfit to one another, which the true ranges
    minimise. Misfit alone would favour a simulator in which nothing ever slips. Sensor noise is
    left at its least, since no draw of it is nearer to the real one than another.
    """
    reader, rows = replays.reader, list(range(len(replays))) * _DRAWS
    draws, hidden = Scenes.numbered(len(rows), "validation"), {}
    for name in reader.hidden:
        span = reader.cell.ranges[name]
        if effects[name] == "noise":
            span = span[0], span[0]
        elif name in ranges:
            span = around(ranges[name], 1, whole=name == LATENCY)
        hidden[name] = draws.uniform(name, *span)
    ran = replays(rows, hidden | draw_models(replays.models, draws), dynamics)
    scores = []
    for row in range(len(replays)):
        errors = [replays.errors(row, one) for one in ran[row :: len(replays)]]
        apart = [replays.size(one - other) for one, other in combinations(errors, 2)]
        scores.append(np.mean(list(map(replays.size, errors))) - np.mean(apart) / 2)
    return float(np.mean(scores))
