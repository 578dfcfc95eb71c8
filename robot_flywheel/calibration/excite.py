"""Commands that show a robot's parameters, checked in simulation against the model's limits."""

from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from robot_flywheel.calibration.model import (
    BACKLASH,
    Drive,
    drives,
    is_hinge,
    load,
    scalar_joints,
)
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sim.divergence import WARNINGS

_METRES_PER_RAD = 0.25
_SWING = 0.3
"""The most that a joint moves each way, as a share of its range."""
_MARGIN = 0.02
_RAMP_S = 2.0
_SHRINK = 0.7
_TRIES = 12


class Routine(NamedTuple):
    actuators: list[str]
    joints: list[str]
    times: Floats
    commands: Floats
    """(T, actuators)."""
    states: Floats
    """(T, joints): what the model does."""
    notes: list[str]


class _Axis(NamedTuple):
    name: str
    drive: Drive
    joint: str
    start: float
    centre: float
    swing: float
    fastest: float


def excitation(
    path: Path, seconds: float, fps: float, speed: float, keyframe: str | None = None
) -> Routine:
    """`speed` is the limit in rad/s. A slide's is a quarter of that, in m/s."""
    model = load(path)[0].compile()
    keys = [model.key(i).name for i in range(model.nkey)]
    if keyframe is not None and keyframe not in keys:
        raise InputError(f"{path} has no keyframe {keyframe!r}. {choices(keyframe, keys)}")
    start = mujoco.MjData(model)
    if keyframe is not None:
        mujoco.mj_resetDataKeyframe(model, start, keys.index(keyframe))
    mujoco.mj_forward(model, start)
    every = drives(model)
    axes = [
        _axis(model, start, name, drive, speed)
        for name, drive in every.items()
        if drive.joint is not None and drive.kind != "other"
    ]
    if not axes:
        raise InputError(f"{path} has no position, velocity or motor actuator on a hinge or slide.")
    names = [axis.name for axis in axes]
    notes = [
        f"{name} is not driven: it is no servo or motor on a joint."
        for name in every
        if name not in names
    ]
    if any(axis.drive.kind == "motor" for axis in axes):
        notes.append(
            "A motor's commands are forces, which keep to the limits only on a robot like the "
            "model. Have your own controller follow the positions instead, and log its forces."
        )
    joints = [joint for joint in scalar_joints(model) if not joint.endswith(BACKLASH)]
    times, sizes = np.arange(round(seconds * fps) + 1) / fps, np.ones(len(axes))
    for _ in range(_TRIES):
        paths = np.column_stack([_path(times, axis, i, sizes[i]) for i, axis in enumerate(axes)])
        commands, qpos, (problem, culprit) = _tried(model, start, axes, times, paths)
        if not problem:
            states = qpos[:, [model.joint(joint).qposadr[0] for joint in joints]]
            return Routine(names, joints, times, commands, states, notes)
        own = np.array([axis.joint == culprit for axis in axes])
        sizes *= np.where(own, _SHRINK, 0.9) if own.any() else _SHRINK
    raise InputError(
        f"No routine keeps within the limits of {path}: even in a small one, {problem}. "
        "Start from a free pose with --keyframe, or change --speed."
    )


def _axis(
    model: mujoco.MjModel, start: mujoco.MjData, name: str, drive: Drive, speed: float
) -> _Axis:
    joint = model.joint(drive.joint)
    unit = 1.0 if is_hinge(model, joint.name) else _METRES_PER_RAD
    here = float(start.qpos[joint.qposadr[0]])
    low, high = joint.range if joint.limited[0] else (here - 2 * unit, here + 2 * unit)
    if drive.kind == "position" and model.actuator_ctrllimited[drive.control]:
        least, most = np.sort(drive.reach * model.actuator_ctrlrange[drive.control])
        low, high = max(low, least), min(high, most)
    swing = min(_SWING * (high - low), unit)
    room = swing + 0.1 * (high - low)
    centre = float(np.clip(here, low + room, high - room))
    return _Axis(name, drive, joint.name, here, centre, swing, speed * unit)


def _path(times: Floats, axis: _Axis, index: int, size: float) -> Floats:
    """Slow sweeps show friction and gravity. Quick ones, later on, show inertia and delay."""
    random, end = np.random.default_rng(index), times[-1]
    frequencies = np.array([0.07, 0.19, 0.45, 1.0, 2.1]) * random.uniform(0.8, 1.2, 5)
    waves = np.sin(2 * np.pi * (np.outer(times, frequencies) + random.random(5))) / frequencies
    waves[:, 2:] *= _ease((times - 0.4 * end) / _RAMP_S)[:, None]
    slow, quick = waves[:, :2].sum(axis=1), waves[:, 2:].sum(axis=1)
    fade = _ease(times / _RAMP_S) * _ease((end - times) / _RAMP_S)
    path = fade * (axis.centre - axis.start)
    for wave, share in ((slow * fade, 0.7), (quick * fade, 0.3)):
        fastest = np.abs(np.gradient(wave, times)).max()
        path += wave * min(share * axis.swing / np.abs(wave).max(), 0.45 * axis.fastest / fastest)
    slowed = min(1.0, 0.9 * axis.fastest / max(np.abs(np.gradient(path, times)).max(), 1e-9))
    return axis.start + size * slowed * path


def _ease(share: Floats) -> Floats:
    """From 0 to 1, with no speed or acceleration at either end."""
    s = share.clip(0, 1)
    return s**3 * (10 - 15 * s + 6 * s**2)


def _tried(
    model: mujoco.MjModel, start: mujoco.MjData, axes: list[_Axis], times: Floats, paths: Floats
) -> tuple[Floats, Floats, tuple[str, str]]:
    """The commands for these paths, the `qpos` they give, and the first problem and its joint."""
    data, period = mujoco.MjData(model), times[1]
    mujoco.mj_copyData(data, model, start)
    speeds = np.gradient(paths, times, axis=0)
    accelerations = np.gradient(speeds, times, axis=0)
    controls = [axis.drive.control for axis in axes]
    limited = model.actuator_ctrllimited[controls].astype(bool)
    low, high = np.where(limited, model.actuator_ctrlrange[controls].T, [[-np.inf], [np.inf]])
    commands, qpos = np.zeros_like(paths), np.zeros((len(times), model.nq))
    guard = _Guard(model, start, axes)
    for row, time in enumerate(times):
        wanted = _commands(model, data, axes, (paths[row], speeds[row], accelerations[row]), period)
        commands[row] = data.ctrl[controls] = wanted.clip(low, high)
        qpos[row] = data.qpos
        for _ in range(round((time + period - data.time) / model.opt.timestep)):
            mujoco.mj_step(model, data)
            if problem := guard.problem(data):
                return commands, qpos, problem
    return commands, qpos, ("", "")


def _commands(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    axes: list[_Axis],
    target: tuple[Floats, Floats, Floats],
    period: float,
) -> Floats:
    """For a motor, the force with which a controller at the log's rate would follow the path."""
    position, speed, acceleration = target
    joints = [axis.drive.joint for axis in axes]
    dofs, rate = model.jnt_dofadr[joints], min(0.3 / period, 15.0)
    behind = position - data.qpos[model.jnt_qposadr[joints]]
    wanted, force = np.zeros(model.nv), np.zeros(model.nv)
    wanted[dofs] = acceleration + rate**2 * behind + 2 * rate * (speed - data.qvel[dofs])
    mujoco.mj_mulM(model, data, force, wanted)
    force += data.qfrc_bias - data.qfrc_passive
    force[dofs] += model.dof_frictionloss[dofs] * np.tanh(20 * speed)
    commands = np.zeros(len(axes))
    for i, axis in enumerate(axes):
        if axis.drive.kind == "motor":
            actuator = model.actuator(axis.name)
            commands[i] = force[dofs[i]] / (actuator.gainprm[0] * actuator.gear[0])
        else:
            asked = position[i] if axis.drive.kind == "position" else speed[i] + behind[i]
            commands[i] = asked / axis.drive.reach
    return commands


class _Guard:
    """The limits. A joint may start on its stop, and what touches at the start is allowed to."""

    def __init__(self, model: mujoco.MjModel, start: mujoco.MjData, axes: list[_Axis]) -> None:
        self._model, self._axes = model, axes
        joints = [axis.drive.joint for axis in axes]
        self._dofs, self._places = model.jnt_dofadr[joints], model.jnt_qposadr[joints]
        self._fastest = np.array([axis.fastest for axis in axes])
        (low, high), here = model.jnt_range[joints].T, start.qpos[self._places]
        margin, limited = _MARGIN * (high - low), model.jnt_limited[joints].astype(bool)
        self._low = np.where(limited, np.minimum(low + margin, here - margin), -np.inf)
        self._high = np.where(limited, np.maximum(high - margin, here + margin), np.inf)
        trees = model.body_treeid[model.jnt_bodyid[joints]]
        self._driven = np.isin(model.body_treeid[model.geom_bodyid], trees)
        self._touching = {frozenset(pair) for pair in start.contact.geom.tolist()}

    def problem(self, data: mujoco.MjData) -> tuple[str, str] | None:
        position = data.qpos[self._places]
        for wrong, what in (
            ((position < self._low) | (position > self._high), "comes to the end of its range"),
            (np.abs(data.qvel[self._dofs]) > self._fastest, "moves too fast"),
        ):
            if wrong.any():
                joint = self._axes[wrong.argmax()].joint
                return f"{joint} {what}", joint
        for pair in data.contact.geom.tolist() if data.ncon else ():
            if self._driven[pair].any() and frozenset(pair) not in self._touching:
                a, b = (self._model.body(self._model.geom_bodyid[one]).name for one in pair)
                return f"{a} touches {b}", ""
        if data.warning.number[WARNINGS].any():
            return "the simulation is unstable", ""
        return None
