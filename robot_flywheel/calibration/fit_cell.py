"""The `calibrate` stage: fitting a cell to the site's episodes, and checking the fit on others."""

from collections import Counter
from collections.abc import Mapping
from copy import copy
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from robot_flywheel.calibration.cell_replay import Replays
from robot_flywheel.calibration.failures import reproduce
from robot_flywheel.calibration.fit_joints import fit_joints
from robot_flywheel.calibration.fit_parameters import BETTER
from robot_flywheel.calibration.fit_ranges import (
    FittedRanges,
    fit_ranges,
    fleet_of,
    prediction_error,
)
from robot_flywheel.calibration.gaps import GapReport, gaps_between, not_randomised
from robot_flywheel.calibration.record import Calibration, FittedModel, JointResidual
from robot_flywheel.calibration.scene_reader import SceneReader
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.cell import LATENCY, Cell
from robot_flywheel.sim.scenes import Range, Scenes

_KEPT_FAILURES, _SAMPLE = 400, 100
Value = TypeVar("Value")


# The matrices are small: more threads double the CPU time, and make results depend on the cores.
@threadpool_limits.wrap(1, user_api="blas")
def fit_cell(
    cell: Cell,
    logs: SiteLogs,
    earlier: Calibration | None,
    settings: CalibrationSettings,
    seed: int,
) -> Fit:
    drawn = cell.draw(Scenes.numbered(1)).values
    if vectors := [name for name, values in drawn.items() if values.ndim > 1]:
        raise Unsupported(f"To be replayed, {vectors[0]} must be one number for each scene.")
    reader = SceneReader(_with_latency(cell))
    joints = list(fit_joints(cell, logs.fleet, settings.episodes_per_robot))
    known = earlier or Calibration(cell=cell.shape, robots={}, shown=(), ranges={}, usual={})
    ranges, robots, models = known.ranges, known.robots, known.models
    found = fit_ranges(reader, logs.fleet, logs.failures, earlier, settings, seed)

    found = _without_usual_latency(found, reader.cell, known)
    validation = Replays(reader, logs.validation)

    def error(ranges: dict[str, Range], models: dict[str, FittedModel]) -> float:
        return prediction_error(validation.with_models(models), ranges, found.effects)

    errors = {"before": error(ranges, models), "fitted": error(found.ranges, models)}
    nothing_hidden = all(
        effect in ("noise", "none") or (name == LATENCY and name not in fleet_of(found.robots))
        for name, effect in found.effects.items()
    )
    if adopted := errors["fitted"] < errors["before"] or (nothing_hidden and bool(found.ranges)):
        ranges, robots = ranges | found.ranges, robots | found.robots
    model_adopted = False
    if joints:
        fitted, best = models | {robot: model for robot, model, _ in joints}, min(errors.values())
        # Measured ranges may have made up for the wrong model, so the cell's own are tried too.
        trials = [(error(one, fitted), one) for one in (ranges, {})]
        errors["model"], with_model = min(trials, key=lambda trial: trial[0])
        if model_adopted := errors["model"] < BETTER * best:
            ranges, models = with_model, fitted
    # What a first frame shows is read, not fitted, so it needs no validation.
    ranges = ranges | {name: span for name, span in found.ranges.items() if name in reader.shown}

    found = found._replace(replays=found.replays.with_models(models))
    validation = validation.with_models(models)
    failures = reproduce(found, ranges) if logs.failures else []
    calibration = Calibration(
        cell=cell.shape,
        robots=robots,
        shown=reader.shown,
        ranges=ranges,
        usual=found.usual,
        models=models,
        failures=[*known.failures, *failures][-_KEPT_FAILURES:],
        residual=_residual(found, validation, ranges, errors) if settings.residual else [],
    )
    modes = Counter(str(one.mode) for one in logs.failures)
    report = GapReport(
        release=None,
        gaps=(),
        robots=found.robots,
        not_randomised=not_randomised(cell),
        reproduced={m: (sum(one.mode == m for one in failures), n) for m, n in modes.most_common()},
        validation_error=errors,
        adopted=adopted or model_adopted,
        parameters={robot: estimates for robot, _, estimates in joints},
        model_adopted=model_adopted,
    )
    return Fit(calibration, report)


def _with_latency(cell: Cell) -> Cell:
    """Any cell can be delayed, whether or not it has a range for that."""
    if LATENCY in cell.ranges:
        return cell
    delayed, own = copy(cell), cell.draw(Scenes.numbered(_SAMPLE)).values.get(LATENCY, np.zeros(1))
    delayed.ranges = {**cell.ranges, LATENCY: (own.min(), own.max())}
    return delayed


def _without_usual_latency(found: FittedRanges, cell: Cell, known: Calibration) -> FittedRanges:
    """A latency that the cell holds fixed is left out, unless the logs rule it out."""
    (low, high), fleet = cell.ranges[LATENCY], fleet_of(found.robots)
    gaps = {gap.name: gap for gap in gaps_between(cell.ranges, fleet)}
    if low < high or gaps[LATENCY].covered is False or LATENCY in known.ranges:
        return found

    def rest(by_name: Mapping[str, Value]) -> dict[str, Value]:
        return {name: one for name, one in by_name.items() if name != LATENCY}

    robots = {robot: rest(mine) for robot, mine in found.robots.items()}
    return found._replace(robots=robots, ranges=rest(found.ranges))


def _residual(
    found: FittedRanges, validation: Replays, ranges: dict[str, Range], errors: dict[str, float]
) -> list[JointResidual]:
    """It is kept only if it beats physics alone. `errors` gains its own."""
    from robot_flywheel.experimental.residual_dynamics import Residual, learn_residual

    if not (nudges := learn_residual(found.replays, found.evidence.supposed)):
        return []
    physics, residual = min(errors.values()), Residual(validation.cell.model, nudges)
    errors["residual"] = prediction_error(validation, ranges, found.effects, residual)
    return nudges if errors["residual"] < physics else []
