"""The folder that `flywheel calibrate` writes, and predicting logged runs from it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from robot_flywheel.calibration.export import MODEL
from robot_flywheel.calibration.joint_simulator import JointSimulator, has_diverged
from robot_flywheel.calibration.model import load, scalar_joints
from robot_flywheel.calibration.read_logs import LoggedRun
from robot_flywheel.calibration.record import Estimate
from robot_flywheel.calibration.residual import Residual
from robot_flywheel.calibration.screening import LeftOut
from robot_flywheel.calibration.tracks import Motion, Stretch, Track
from robot_flywheel.calibration.wiring import Wiring, check_start
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.sim.divergence import ADVICE

RECORD = "calibration.json"


class Score(Frozen):
    """Open-loop root mean square error, in rad and m."""

    rmse: float = Field(description="Over all fitted joints.")
    joints: dict[str, float] = Field(description="For each of them.")


class Validation(Frozen):
    runs: list[str] = Field(description="What was kept out of the fit.")
    horizon_s: float = Field(description="The longest prediction.")
    nominal: Score = Field(description="The model as it was given.")
    physics: Score = Field(description="With the fitted parameters.")
    residual: Score | None = Field(description="With one learned without those runs, if adopted.")
    physics_adopted: bool = Field(description="If not, the written model has the given values.")
    residual_adopted: bool = Field(description="Whether it improves a joint, and the whole.")


class MjcfCalibration(Frozen):
    format_version: int = Field(1, description="Of this file.")
    robot: str | None = Field(description="The robot that the logs name.")
    wiring: Wiring = Field(description="How the logs' channels map to the model.")
    parameters: dict[str, Estimate] = Field(description="By name, as in elbow.friction.")
    validation: Validation = Field(description="How well it predicts.")
    left_out: list[LeftOut] = Field(description="What was not used, and why.")
    notes: list[str] = Field(description="What was assumed or noticed.")
    bias: dict[str, float] = Field(description="What each sensor adds, which MJCF cannot hold.")
    residual: Residual | None = Field(description="The learned correction, if it was adopted.")


class Replayer:
    """Predicts open loop, from each run's first row and its commands."""

    def __init__(self, folder: Path, physics_only: bool = False) -> None:
        if not (path := folder / RECORD).is_file():
            raise InputError(f"{folder} has no {RECORD}. Name the --out folder of `calibrate`.")
        self.record = record = parse_json(MjcfCalibration, path.read_bytes(), str(path))
        spec, latency = load(folder / MODEL)
        model, wiring = spec.compile(), record.wiring
        lost = wiring.joints.keys() - scalar_joints(model)
        if lost := lost | (wiring.actuators.keys() - {one.name for one in spec.actuators}):
            raise InputError(f"{folder / MODEL} lacks {', '.join(sorted(lost))}. Calibrate again.")
        self._spec, self._simulator = spec, JointSimulator(model, wiring, latency)
        self._simulator.bias[:] = [record.bias.get(joint, 0.0) for joint in wiring.joints]
        self.residual = None if physics_only else record.residual

    def motions(self, runs: Sequence[LoggedRun]) -> list[Motion]:
        """The last of each one's predictions is the best."""
        simulator, wiring = self._simulator, self.record.wiring
        stretches = [self._blind(run) for run in runs]
        simulator.check_length(stretches)
        physics = simulator.run(stretches)
        if lost := [run.name for run, one in zip(runs, physics, strict=True) if has_diverged(one)]:
            raise InputError(
                f"The physics diverges in {len(lost)} of {len(runs)} runs, first in {lost[0]}, so "
                f"it predicts nothing there. Check the commands' units. {ADVICE}"
            )
        predictions, motions = [{"physics": one} for one in physics], []
        if self.residual:
            rollouts = self.residual.simulated(self._spec, simulator, stretches, physics)
            for predicted, rollout in zip(predictions, rollouts, strict=True):
                predicted["residual"] = self.residual.corrected(simulator, rollout)
        for run, predicted in zip(runs, predictions, strict=True):
            real = wiring.states(run)
            joints = list(wiring.joints)
            motions.append(Motion(run.name, joints, run.times, real, np.isfinite(real), predicted))
        return motions

    def as_logged(self, run: LoggedRun, motion: Motion) -> Floats:
        """The run's states in its own units. One that is no joint keeps its first value."""
        states, wiring = np.tile(run.states[0], (len(run.times), 1)), self.record.wiring
        columns = zip(wiring.places(run), wiring.joints.values(), motion.best.T, strict=True)
        for place, link, values in columns:
            states[:, place] = (values - link.zero) / link.scale
        return states

    def _blind(self, run: LoggedRun) -> Stretch:
        """The run without any state after its first."""
        wiring = self.record.wiring
        commands, first = wiring.commands(run), wiring.states(run)[0]
        if not np.isfinite(first).all():
            raise InputError(f"{run.name} lacks a position in its first row. Fill it in.")
        if not (known := np.isfinite(commands).all(axis=1)).all():
            raise InputError(
                f"{run.name} lacks a command at {run.times[known.argmin()]:g} s. Fill it in, or "
                "cut the log there."
            )
        check_start(self._simulator.model, wiring, run)
        states = np.tile(first, (len(run.times), 1))
        return Stretch.whole(Track(run.name, run.times, commands, states, np.isfinite(states)))


def rmse(motions: Sequence[Motion]) -> float | None:
    """Over all joints, or None if the logs have no position after their first rows."""
    errors = np.concatenate([(one.best - one.real)[1:][one.usable[1:]] for one in motions])
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None
