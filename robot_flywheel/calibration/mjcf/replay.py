"""Predicting logged runs open loop, from each one's first row and its commands."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robot_flywheel.calibration.mjcf.export import MODEL
from robot_flywheel.calibration.mjcf.logs import Run
from robot_flywheel.calibration.mjcf.model import load, scalar_joints
from robot_flywheel.calibration.mjcf.record import RECORD, Calibration
from robot_flywheel.calibration.mjcf.simulate import Simulator, has_diverged
from robot_flywheel.calibration.mjcf.tracks import Motion, Stretch, Track
from robot_flywheel.calibration.mjcf.wiring import check_start
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json
from robot_flywheel.sim.divergence import ADVICE


class Replayer:
    """A folder that `calibrate` wrote."""

    def __init__(self, folder: Path, physics_only: bool = False) -> None:
        if not (path := folder / RECORD).is_file():
            raise InputError(f"{folder} has no {RECORD}. Name the --out folder of `calibrate`.")
        self.record = record = parse_json(Calibration, path.read_bytes(), str(path))
        spec, latency = load(folder / MODEL)
        model, wiring = spec.compile(), record.wiring
        lost = wiring.joints.keys() - scalar_joints(model)
        if lost := lost | (wiring.actuators.keys() - {one.name for one in spec.actuators}):
            raise InputError(f"{folder / MODEL} lacks {', '.join(sorted(lost))}. Calibrate again.")
        self._spec, self._simulator = spec, Simulator(model, wiring, latency)
        self._simulator.bias[:] = [record.bias.get(joint, 0.0) for joint in wiring.joints]
        self.residual = None if physics_only else record.residual

    def motions(self, runs: Sequence[Run]) -> list[Motion]:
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

    def as_logged(self, run: Run, motion: Motion) -> Floats:
        """The run's states in its own units. One that is no joint keeps its first value."""
        states, wiring = np.tile(run.states[0], (len(run.times), 1)), self.record.wiring
        columns = zip(wiring.places(run), wiring.joints.values(), motion.best.T, strict=True)
        for place, link, values in columns:
            states[:, place] = (values - link.zero) / link.scale
        return states

    def _blind(self, run: Run) -> Stretch:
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
