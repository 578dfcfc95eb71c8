"""Whether a cell's actions can move an arm that follows a mocap body."""

import mujoco
import numpy as np

from robot_flywheel.cells.checks.common import BLANK, CheckFailed
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import staged

_TIES = (int(mujoco.mjtEq.mjEQ_WELD), int(mujoco.mjtEq.mjEQ_CONNECT))
_ARM_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_STEPS = 10


def actuation(cell: Cell) -> str:
    spans = [cell.action_limits.get(name, (-1, 1)) for name in cell.channels.action.names]
    low, high = (_mocap_poses(cell, end) for end in np.nan_to_num(spans, posinf=1, neginf=-1).T)
    for body, joints in mocap_leaders(cell.model).items():
        mocap = cell.model.body_mocapid[body]
        if np.array_equal(low[mocap], high[mocap]):
            raise CheckFailed(
                f"The arm cannot be driven: {', '.join(joints)} have no actuator, and follow the "
                f"mocap body {cell.model.body(body).name!r}, which no action moves. Set "
                "world.physics.mocap_pos in `actuate`, or give the joints actuators. If the model "
                "has a Gymnasium environment, use `init --env`."
            )
    return "The actions move the mocap body that leads the arm."


def mocap_leaders(model: mujoco.MjModel) -> dict[int, list[str]]:
    """Each mocap body that is tied to a chain of joints with no actuator, and those joints."""
    on_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    driven, leaders = set(model.actuator_trnid[on_joint, 0]), {}
    for tie in np.flatnonzero(np.isin(model.eq_type, _TIES) & model.eq_active0.astype(bool)):
        ends = [model.eq_obj1id[tie], model.eq_obj2id[tie]]
        if model.eq_objtype[tie] == int(mujoco.mjtObj.mjOBJ_SITE):
            ends = list(model.site_bodyid[ends])
        for leader, led in (ends, ends[::-1]):
            leader, chain = model.body_rootid[leader], _joints_above(model, led)
            if model.body_mocapid[leader] >= 0 and len(chain) > 1 and driven.isdisjoint(chain):
                leaders[int(leader)] = [model.joint(one).name or f"joint {one}" for one in chain]
    return leaders


def _joints_above(model: mujoco.MjModel, body: int) -> list[int]:
    bodies = []
    while body:
        bodies.append(body)
        body = model.body_parentid[body]
    chosen = np.isin(model.jnt_bodyid, bodies) & np.isin(model.jnt_type, _ARM_JOINTS)
    return np.flatnonzero(chosen).tolist()


def _mocap_poses(cell: Cell, action: Floats) -> Floats:
    """(mocap bodies, 7) after some steps of one action."""
    world = staged(cell, cell.draw(BLANK.take(slice(1))))
    while world.step < _STEPS:
        world.seen = cell.observe(world)
        cell.actuate(world, action[None])
        world.simulate(np.ones(1, bool))
        world.step += 1
    return np.hstack([world.physics.mocap_pos[0], world.physics.mocap_quat[0]])
