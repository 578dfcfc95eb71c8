"""Residual dynamics: how far each joint must be nudged, each step, to move as the real one did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from robot_flywheel.calibration.cell_replay import Replays
from robot_flywheel.calibration.record import JointResidual
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.world import World

_SAME = 0.9999
"""An observed element is a joint's position if the two correlate this well."""
_WORTH_LEARNING = 0.2
"""The share of a joint's nudges that must be predictable."""
_SCALAR = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


@dataclass(frozen=True)
class Residual:
    """A rollout's `dynamics`."""

    model: mujoco.MjModel
    nudges: Sequence[JointResidual]

    def __call__(self, world: World) -> None:
        state = _state(world)
        for nudge in self.nudges:
            moved = _features(self.model, nudge.joint, nudge.speed, *state) @ nudge.weights
            world.physics.qpos[:, self.model.jnt_qposadr[nudge.joint]] += moved


def learn_residual(replays: Replays, hidden: Mapping[str, Floats]) -> list[JointResidual]:
    """Replays are put back on the real path after each step, and the corrections are regressed."""
    model, rows = replays.cell.model, list(range(min(len(replays), SHARD_SIZE)))
    scenes = replays.scenes(rows, {name: values[rows] for name, values in hidden.items()})
    sensors = _sensed_joints(replays, hidden, rows)
    ends = np.array([len(replays.real[row]) - 1 for row in rows])
    states, needed = [], []

    def hold_to_path(world: World) -> None:
        real = np.array([replays.real[row][min(world.step + 1, ends[row])] for row in rows])
        states.append(_state(world))
        needed.append(np.zeros((len(rows), model.njnt)))
        for joint, (element, slope, offset) in sensors.items():
            position = world.physics.qpos[:, model.jnt_qposadr[joint]]
            needed[-1][:, joint] = slope * real[:, element] + offset - position
            position += needed[-1][:, joint]

    ran = replays.run(hold_to_path).shard(scenes)
    lasted = np.minimum(ends, [0 if one.diverged else len(one.episode) - 1 for one in ran])
    if not lasted.any():
        return []
    valid = (np.arange(len(states)) < lasted[:, None]).nonzero()[::-1]
    qpos, qvel, ctrl = (np.array(part)[valid] for part in zip(*states, strict=True))
    nudges = []
    for joint in sensors:
        speed = qvel[:, model.jnt_dofadr[joint]].std() + 1e-9
        features = _features(model, joint, speed, qpos, qvel, ctrl)
        scale, target = np.abs(features).max(axis=0) + 1e-9, np.array(needed)[valid][:, joint]
        ridge = Ridge(1e-3, fit_intercept=False)
        if cross_val_score(ridge, features / scale, target, cv=3).mean() >= _WORTH_LEARNING:
            weights = ridge.fit(features / scale, target).coef_ / scale
            nudges.append(JointResidual(joint=joint, speed=speed, weights=weights.tolist()))
    return nudges


def _sensed_joints(
    replays: Replays, hidden: Mapping[str, Floats], rows: list[int]
) -> dict[int, tuple[int, float, float]]:
    """Joint, to the element that reads it and the line from that element to its position."""
    model, path = replays.cell.model, []
    scenes = replays.scenes(rows, {name: values[rows] for name, values in hidden.items()})
    ran = replays.run(lambda world: path.append(world.physics.qpos.copy())).shard(scenes)
    if not (sound := {row: one.episode for row, one in enumerate(ran) if not one.diverged}):
        return {}
    seen = np.vstack([replays.stacked(one)[1:] for one in sound.values()])
    qpos = np.vstack([np.array(path)[: len(one) - 1, row] for row, one in sound.items()])
    sensors = {}
    for joint in (joint for joint in range(model.njnt) if model.jnt_type[joint] in _SCALAR):
        position = qpos[:, model.jnt_qposadr[joint]]
        shared = (position - position.mean()) @ (seen - seen.mean(axis=0)) / len(seen)
        likeness = np.abs(shared) / (position.std() * seen.std(axis=0) + 1e-30)
        if likeness.max() > _SAME:
            element = int(likeness.argmax())
            slope, offset = np.polyfit(seen[:, element], position, 1)
            sensors[joint] = element, slope, offset
    return sensors


def _state(world: World) -> tuple[Floats, Floats, Floats]:
    physics = world.physics
    return physics.qpos.copy(), physics.qvel.copy(), np.nan_to_num(physics.ctrl)


def _features(
    model: mujoco.MjModel, joint: int, speed: float, qpos: Floats, qvel: Floats, ctrl: Floats
) -> Floats:
    position, velocity = qpos[:, model.jnt_qposadr[joint]], qvel[:, model.jnt_dofadr[joint]]
    direction = np.tanh(10 * velocity / speed)
    return np.column_stack([np.ones(len(qpos)), position, velocity, direction, ctrl])
