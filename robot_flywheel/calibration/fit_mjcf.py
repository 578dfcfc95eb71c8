"""`flywheel calibrate`: fitting an MJCF model to plain logs, and checking the fit on others."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from threadpoolctl import threadpool_limits

from robot_flywheel.calibration import backlash, intervals
from robot_flywheel.calibration.export import model_files, with_values
from robot_flywheel.calibration.fit_parameters import (
    BETTER,
    Round,
    fit_parameters,
    refine,
    settle_creep,
    windows_of,
)
from robot_flywheel.calibration.joint_simulator import JointSimulator, has_diverged
from robot_flywheel.calibration.mjcf_folder import MjcfCalibration, Score, Validation
from robot_flywheel.calibration.model import load
from robot_flywheel.calibration.objective import Objective
from robot_flywheel.calibration.parameters import apply, parameters_of
from robot_flywheel.calibration.read_logs import LoggedRun
from robot_flywheel.calibration.residual import Residual, learn
from robot_flywheel.calibration.screening import screen, split
from robot_flywheel.calibration.tracks import (
    Motion,
    Stretch,
    duration,
    evenly,
    period_of,
    squared_errors,
)
from robot_flywheel.calibration.wiring import wire
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError, choices
from robot_flywheel.progress import busy
from robot_flywheel.sim.divergence import ADVICE

_ROUGH, _FINE = (Round(350_000, 8), Round(500_000, 5)), Round(1_500_000, 5)
_SHORT_S = 2.0
_LONG_S = 240.0
_MOST_STEPS = 1_500_000
"""Of physics, to validate once or to make the residual's examples."""


class Calibrated(NamedTuple):
    record: MjcfCalibration
    files: dict[str, bytes]
    """The model and its assets."""
    motions: list[Motion]
    """On the validation logs."""


def calibrate(
    path: Path, runs: Sequence[LoggedRun], only: Sequence[str] = (), robot: str | None = None
) -> Calibrated:
    spec, latency = load(path)
    runs = _of_one_robot(runs, robot)
    wiring, asked, notes = wire(model := spec.compile(), runs, only)
    nominal = JointSimulator(model, wiring, latency)
    tracks, joints, left_out = screen(runs, nominal, asked)
    training, held = split(tracks)
    nominal.check_length([*training, *held])
    pieces = _pieces(nominal, held)

    # One thread for linear algebra, so that the result does not depend on the number of cores.
    with threadpool_limits(1):
        with busy("Fitting the physics"):
            fitted_spec, objective, optimum = _fitted(spec, nominal, joints, training, pieces)
        spread = intervals.covariance(objective, optimum)
        x = intervals.with_whole_latency(objective, optimum, spread)
        fitted, parameters = objective.simulator, objective.parameters
        x = settle_creep(fitted, parameters, evenly(_pieces(fitted, training), 8), x)
        estimates = intervals.estimates(objective, x, optimum, spread, joints)
        apply(fitted, parameters, x)
        predicted = {"nominal": nominal.run(pieces), "physics": fitted.run(pieces)}
        scores = {name: _score(nominal, pieces, one) for name, one in predicted.items()}
        if not (adopted := scores["physics"].rmse < BETTER * scores["nominal"].rmse):
            fitted_spec, fitted, parameters = spec, nominal, []
        base = predicted["physics" if adopted else "nominal"]
        if lost := sum(map(has_diverged, base)):
            raise InputError(
                f"The physics of {path} diverges in {lost} of {len(pieces)} held-out runs or "
                f"parts, and no fit mends that. Check the commands' units. {ADVICE}"
            )
        if lost := sum(map(has_diverged, predicted["nominal"])):
            notes.append(f"As given, the model diverges in {lost} of {len(pieces)} held-out parts.")
        spec = with_values(fitted_spec, fitted, parameters)
        with busy("Learning the residual"):
            residual, corrected = _residual(spec, fitted, joints, training, pieces, base)
    if residual:
        predicted["residual"] = corrected
        notes += residual.findings()

    motion = np.concatenate([(one.states - one.states.mean(axis=0))[one.usable] for one in pieces])
    if min(score.rmse for score in scores.values()) > 0.5 * motion.std():
        notes.append(
            "The error is over half of the motion itself. Check that the logs are of this model, "
            "and that their signs and units are its own (--unit state=deg converts degrees)."
        )
    record = MjcfCalibration(
        robot=runs[0].robot,
        wiring=wiring,
        parameters=estimates,
        validation=Validation(
            runs=[one.name for one in held],
            horizon_s=round(max(one.seconds for one in pieces), 2),
            residual=_score(nominal, pieces, corrected) if residual else None,
            physics_adopted=adopted,
            residual_adopted=residual is not None,
            **scores,
        ),
        left_out=left_out,
        notes=notes,
        bias=dict(zip(wiring.joints, fitted.bias.tolist(), strict=True)),
        residual=residual,
    )
    motions = [
        Motion.of(piece, list(wiring.joints), {name: each[i] for name, each in predicted.items()})
        for i, piece in enumerate(pieces)
    ]
    return Calibrated(record, model_files(spec, fitted), motions)


def _of_one_robot(runs: Sequence[LoggedRun], robot: str | None) -> Sequence[LoggedRun]:
    if not runs:
        raise InputError("The logs hold no run that can be read. See `flywheel inspect`.")
    robots = list(dict.fromkeys(run.robot for run in runs if run.robot))
    if robot is None and len(robots) > 1:
        raise InputError(
            f"The logs come from {len(robots)} robots, and each is calibrated apart. "
            f"Name one with --robot. {choices('', robots)}"
        )
    if robot is not None and robot not in robots:
        raise InputError(f"No log comes from the robot {robot!r}. {choices(robot, robots)}")
    return [run for run in runs if robot in (None, run.robot)]


def _fitted(
    spec: mujoco.MjSpec,
    nominal: JointSimulator,
    joints: list[str],
    training: list[Stretch],
    validation: list[Stretch],
) -> tuple[mujoco.MjSpec, Objective, Floats]:
    period, windows = period_of(training), windows_of(nominal, training)
    simulator = JointSimulator(spec.compile(), nominal.wiring, nominal.latency_s)
    parameters = parameters_of(simulator, joints, period)
    x, objective = fit_parameters(simulator, parameters, windows, _ROUGH)

    if widths := backlash.suspected(spec, objective, x, joints):
        loose_spec = backlash.with_play(spec, simulator.model, widths)
        loose = JointSimulator(loose_spec.compile(), nominal.wiring, nominal.latency_s)
        more = parameters_of(loose, joints, period)
        now = {one.name: one.decode(value) for one, value in zip(parameters, x, strict=True)}
        start = np.array([one.encode(now.get(one.name, one.nominal)) for one in more])
        y, _ = refine(loose, more, windows, start, _ROUGH[-1])
        apply(simulator, parameters, x)
        apply(loose, more, y)
        without, with_it = (
            _score(one, validation, one.run(validation)) for one in (simulator, loose)
        )
        if with_it.rmse < 0.9 * without.rmse:  # it changes the model's joints, so it must earn more
            spec, simulator, parameters, x = loose_spec, loose, more, y
    x, objective = refine(simulator, parameters, windows, x, _FINE, exact=True)
    return spec, objective, x


def _residual(
    spec: mujoco.MjSpec,
    simulator: JointSimulator,
    joints: list[str],
    training: list[Stretch],
    validation: list[Stretch],
    physics: list[Floats],
) -> tuple[Residual | None, list[Floats]]:
    """The residual, if it predicts the validation logs better, and what it predicted there.

    One that does is learned again with them, since they may hold the only run of its kind.
    """
    examples = _pieces(simulator, training)
    ran = zip(examples, simulator.run(examples), strict=True)
    if not (sound := [(piece, one) for piece, one in ran if not has_diverged(one)]):
        return None, physics
    examples, simulated = [piece for piece, _ in sound], [one for _, one in sound]
    trial = learn(spec, simulator, joints, examples, simulated)
    rollouts = trial.simulated(spec, simulator, validation, physics)
    corrected = [trial.corrected(simulator, one) for one in rollouts]
    before, after = (_score(simulator, validation, one) for one in (physics, corrected))
    helps = any(error < BETTER * before.joints[joint] for joint, error in after.joints.items())
    if not helps or after.rmse >= before.rmse:
        return None, physics
    return learn(spec, simulator, joints, examples + validation, simulated + physics), corrected


def _pieces(simulator: JointSimulator, stretches: Sequence[Stretch]) -> list[Stretch]:
    """As long as can be predicted open loop, and no more of them than the budget allows."""
    seconds = _LONG_S if simulator.holds_position else _SHORT_S
    pieces = [piece for one in stretches for piece in one.cut(seconds) if piece.seconds]
    share = _MOST_STEPS * simulator.model.opt.timestep / duration(pieces)
    return evenly(pieces, max(int(share * len(pieces)), 1))


def _score(
    simulator: JointSimulator, stretches: Sequence[Stretch], predicted: list[Floats]
) -> Score:
    squares, counts = squared_errors(stretches, predicted)
    each = zip(simulator.wiring.joints, squares, counts, strict=True)
    return Score(
        rmse=np.sqrt(squares.sum() / max(counts.sum(), 1)),
        joints={joint: np.sqrt(square / count) for joint, square, count in each if count},
    )
