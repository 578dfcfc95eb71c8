"""Whether a cell's channels are its model's joints and actuators, found by trying the cell."""

import mujoco
import numpy as np

from robot_flywheel.calibration.model import drives, load, scalar_joints
from robot_flywheel.calibration.wiring import Link, Wiring
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.episodes.motion import STATE
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import staged
from robot_flywheel.sim.scenes import Scenes

_SCENES = 200
_NUDGE = 0.1
"""In rad or m."""
_SAME = 0.995
"""The correlation of a channel with what it drives or reads, which leaves room for noise."""


def wire_cell(cell: Cell) -> tuple[mujoco.MjModel, float, Wiring] | None:
    """Its model and delay, as `load` gives them, and its wiring.

    None unless each control is linear in one action, and `observation.state` shows a driven joint.
    """
    action, state = cell.channels.action, cell.channels.observations.get(STATE)
    if state is None:
        return None
    random = np.random.default_rng(0)
    world = staged(cell, cell.draw(Scenes.numbered(_SCENES, "wiring")))
    scalar = np.isin(
        cell.model.jnt_type, (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE)
    )
    places = cell.model.jnt_qposadr[scalar]
    world.physics.qpos[:, places] += random.uniform(-_NUDGE, _NUDGE, (_SCENES, len(places)))
    world.physics.forward()
    world.seen = cell.observe(world)
    sensed = _links(state.names, world.seen[STATE], world.physics.qpos[:, places])
    limits = [cell.action_limits.get(name, (-1, 1)) for name in action.names]
    low, high = np.nan_to_num(limits, posinf=1e3, neginf=-1e3).T
    actions = random.uniform(low, high, (_SCENES, len(low)))
    cell.actuate(world, actions.copy())
    driven = _links(action.names, actions, world.physics.ctrl)
    if not sensed or len(driven) < max(cell.model.nu, 1):
        return None

    spec, delay = load(cell.mjcf)
    model = spec.compile()
    if (model.njnt, model.nbody, model.nu) != (cell.model.njnt, cell.model.nbody, cell.model.nu):
        return None  # the cell builds a model of its own
    names, every = scalar_joints(model), drives(model)
    joints = {names[column]: link for column, link in sensed.items()}
    if not any(
        one.joint is not None and model.joint(one.joint).name in joints for one in every.values()
    ):
        return None
    actuators = {name: driven[one.control] for name, one in every.items()}
    return model, delay, Wiring(joints=joints, actuators=actuators)


def _links(names: tuple[str, ...], channel: Floats, values: Floats) -> dict[int, Link]:
    """For each column of `values` that follows one element of the channel."""
    links = {}
    for column, value in enumerate(values.T):
        shared = (value - value.mean()) @ (channel - channel.mean(axis=0)) / len(value)
        likeness = np.abs(shared) / (value.std() * channel.std(axis=0) + 1e-30)
        if likeness.max() > _SAME:
            scale, zero = np.polyfit(channel[:, likeness.argmax()], value, 1)
            links[column] = Link(channel=names[likeness.argmax()], zero=zero, scale=scale)
    return links
