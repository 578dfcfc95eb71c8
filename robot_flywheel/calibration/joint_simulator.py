"""Open-loop rollouts of many stretches at once, on all cores."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from robot_flywheel.calibration.model import drives, play_of
from robot_flywheel.calibration.tracks import Stretch, duration
from robot_flywheel.calibration.wiring import Wiring
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.sim.divergence import diverged_in
from robot_flywheel.sim.rollout import cores

MAX_STEPS = 50_000_000
"""Of physics, in all the logs together."""
_CHUNK = 2000
_GROUP = 256
_FAR = 1e6
"""What a stretch that diverged reads after its first row, so that no fit prefers it."""


class JointSimulator:
    """A copy of a model, with the latency and the sensors' bias that lie outside it."""

    def __init__(self, model: mujoco.MjModel, wiring: Wiring, latency_s: float = 0.0) -> None:
        self.model, self.wiring, self.latency_s = copy.copy(model), wiring, latency_s
        self.bias = np.zeros(len(wiring.joints))
        self.drives = drives(model)
        self._controls = [self.drives[name].control for name in wiring.actuators]
        self._positions = [int(model.joint(name).qposadr[0]) for name in wiring.joints]
        self._speeds = [int(model.joint(name).dofadr[0]) for name in wiring.joints]
        self._read = np.zeros((model.nq, len(wiring.joints)))
        for column, name in enumerate(wiring.joints):
            self._read[self._positions[column], column] = 1
            if (play := play_of(model, name)) is not None:
                self._read[model.jnt_qposadr[play], column] = 1
        self.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        self.model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
        self.scratch = mujoco.MjData(self.model)
        self._batches: dict[int, Batch] = {}

    @property
    def holds_position(self) -> bool:
        """If not, a small error grows without end, and only short stretches can be compared."""
        return all(self.drives[name].kind == "position" for name in self.wiring.actuators)

    def check_length(self, stretches: Sequence[Stretch]) -> None:
        if (seconds := duration(stretches)) > (most := MAX_STEPS * self.model.opt.timestep):
            raise InputError(
                f"The logs last {seconds:,.0f} s, and at this model's time step the limit is "
                f"{most:,.0f} s. Name fewer logs, or check --time-unit."
            )

    def run(
        self, stretches: Sequence[Stretch], stride: int = 1, nudge: Floats | None = None
    ) -> list[Floats]:
        """What the sensors would read, (T, joints) for each, from its first row and its commands.

        `stride` lengthens the time step. `nudge` (2, joints) is added to the starting position
        and speed.
        """
        options = self.model.opt
        kept = options.timestep, options.integrator
        if stride > 1:
            options.timestep *= stride
            options.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        try:
            groups = (stretches[i : i + _GROUP] for i in range(0, len(stretches), _GROUP))
            return [one for group in groups for one in self._run(group, nudge)]
        finally:
            options.timestep, options.integrator = kept

    def posed(self, states: Floats) -> Iterator[mujoco.MjData]:
        """One data, moved to each of these sensor readings in turn."""
        data = mujoco.MjData(self.model)
        poses = np.tile(data.qpos, (len(states), 1))
        poses[:, self._positions] = states - self.bias
        for pose in poses:
            data.qpos = pose
            mujoco.mj_kinematics(self.model, data)
            mujoco.mj_comPos(self.model, data)
            yield data

    def loads(self, states: Floats) -> Floats:
        """(T, joints): the force that holds each of these poses against gravity."""
        forces = np.empty((len(states), self.model.nv))
        for force, data in zip(forces, self.posed(states), strict=True):
            mujoco.mj_rne(self.model, data, 0, force)
        return forces[:, self._speeds]

    def _run(self, stretches: Sequence[Stretch], nudge: Floats | None) -> list[Floats]:
        batch, step = self._started(stretches, nudge), self.model.opt.timestep
        lengths = np.array([int(stretch.seconds / step) + 1 for stretch in stretches])
        resting, last = batch.ctrl.copy(), batch.qpos @ self._read
        results = [np.tile(last[i], (len(one.times), 1)) for i, one in enumerate(stretches)]
        diverged = np.zeros(len(stretches), bool)
        for done in range(0, lengths.max(), _CHUNK):
            ids, count = np.flatnonzero(lengths > done), min(_CHUNK, lengths.max() - done)
            ticks = (done + np.arange(count + 1)) * step
            control = np.repeat(resting[ids, None], count, axis=1)
            for row, i in enumerate(ids.tolist()):
                edges = stretches[i].times[0] + ticks - self.latency_s
                control[row][:, self._controls] = stretches[i].track.mean_commands(edges)
            qpos = np.zeros((len(ids), count, self.model.nq))
            with suppress(SimulationError):
                batch.rollout(count, control, ids=ids, out={"qpos": qpos})
            diverged[ids] |= diverged_in(batch)[ids]
            for row, i in enumerate(ids.tolist()):
                path = np.vstack([last[i], qpos[row] @ self._read])
                at = (stretches[i].times - stretches[i].times[0]) / step - done
                rows = (at > 0) & (at <= count)
                before = at[rows].astype(int).clip(max=count - 1)
                share = (at[rows] - before)[:, None]
                results[i][rows] = (1 - share) * path[before] + share * path[before + 1]
                last[i] = path[-1]
        for one, lost in zip(results, diverged, strict=True):
            if lost or not (np.abs(one) < _FAR).all():
                one[1:] = _FAR
        return [one + self.bias for one in results]

    def _started(self, stretches: Sequence[Stretch], nudge: Floats | None) -> Batch:
        """What is not logged starts where the model puts it, or where a constraint needs it."""
        model, count = self.model, len(stretches)
        if count not in self._batches:
            self._batches[count] = Batch(model, count, min(count, cores()))
        batch = self._batches[count]
        batch.set_models(model)
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        shift, push = (0, 0) if nudge is None else nudge
        batch.qpos[:, self._positions] = [one.states[0] - self.bias + shift for one in stretches]
        batch.qvel[:, self._speeds] = [one.speed() + push for one in stretches]
        for i in np.flatnonzero(
            (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0)
        ):
            follower, leader = model.jnt_qposadr[[model.eq_obj1id[i], model.eq_obj2id[i]]]
            if follower not in self._positions and model.eq_active0[i]:
                moved = batch.qpos[:, leader] - model.qpos0[leader]
                batch.qpos[:, follower] += np.polyval(model.eq_data[i, 4::-1], moved)
        first = np.array([one.track.commands[one.start] for one in stretches])
        batch.ctrl[:, self._controls] = first
        for index, (name, drive) in enumerate(self.drives.items()):
            position = (
                None if drive.joint is None else batch.qpos[:, model.jnt_qposadr[drive.joint]]
            )
            if (
                position is not None
                and drive.kind == "position"
                and name not in self.wiring.actuators
            ):
                batch.ctrl[:, drive.control] = position / drive.reach
            if model.actuator_actnum[index] == 1 and drive.kind != "other":
                if model.actuator_dyntype[index] != mujoco.mjtDyn.mjDYN_INTEGRATOR:
                    batch.act[:, model.actuator_actadr[index]] = batch.ctrl[:, drive.control]
                elif position is not None and drive.reach:
                    batch.act[:, model.actuator_actadr[index]] = position / drive.reach
        return batch


def has_diverged(prediction: Floats) -> bool:
    """Of one stretch, as `JointSimulator.run` gave it."""
    return bool((prediction[1:] > _FAR / 2).any())
