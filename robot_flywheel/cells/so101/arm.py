"""The arm's geometry, and the true state of a batch of scenes."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.sim.world import World

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
ZERO_RAD = np.array([0, 0, 0, 0, 0, -0.1745])
UNIT_RAD = np.array([1, 1, 1, 1, 1, 1.9195])
"""A joint's angle is its zero plus its channel times its unit: the gripper's runs from 0 to 1."""

# As in model.xml. A point in the arm's upright plane is a complex number: outward + 1j * up.
_PAN_AXIS_X_M = 0.03884
_SHOULDER_M = 0.0304 + 0.1166j
_UPPER_ARM_M = 0.028 + 0.11257j
_FOREARM_M = 0.1349 + 0.0052j
_HAND_M = 0.0611 + 0.094
_GRASP_OFFSET_M = 0.014
_ROLL_AT_ZERO_RAD = 0.0487


class State(NamedTuple):
    joints: Floats
    """(B, 6), in the channels' units."""
    grasp: Floats
    """(B, 3): the point between the open jaws."""
    cube: Floats
    """(B, 3): its centre."""
    cube_yaw: Floats
    """Of the face that is nearest to facing along x."""
    cube_base: Floats
    """Its height above the table."""
    to_goal: Floats
    """(B, 3): from the cube, with no height."""
    touch_n: Floats
    """(B, 2): the force on each jaw's pads."""

    @property
    def holding(self) -> Mask:
        return np.asarray(self.touch_n.min(axis=1) > 1)

    @property
    def twist(self) -> Floats:
        """How far the jaws must turn about the vertical to face the cube."""
        return self.cube_yaw - (self.joints[:, 4] - self.joints[:, 0] - _ROLL_AT_ZERO_RAD)


def read_state(world: World) -> State:
    """Computed once a step."""
    if world.memory.get("state_step") != world.step:
        cube, scenes = world.view("joint", "cube", "qpos").copy(), world.scenes
        w, x, y, z = cube[:, 3:].T
        yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        goal = np.column_stack([scenes["goal_x_m"], scenes["goal_y_m"], cube[:, 2]])
        world.memory["state_step"] = world.step
        world.memory["state"] = State(
            joints=(world.physics.qpos[:, :6] - ZERO_RAD) / UNIT_RAD,
            grasp=world.view("site", "grasp", "xpos").copy(),
            cube=cube[:, :3],
            cube_yaw=(yaw + np.pi / 4) % (np.pi / 2) - np.pi / 4,
            cube_base=cube[:, 2] - scenes["cube_size_m"] / 2,
            to_goal=goal - cube[:, :3],
            touch_n=world.physics.sensordata.copy(),
        )
    return world.memory["state"]


def reach(point: Floats, yaw: Floats) -> Floats:
    """(B, 5) angles that put the grasp at `point`, pointing down, with the jaws along `yaw`."""
    level = point[:, 0] - _PAN_AXIS_X_M + 1j * point[:, 1] - _GRASP_OFFSET_M * np.exp(1j * yaw)
    wrist = np.abs(level) + 1j * (point[:, 2] + _HAND_M) - _SHOULDER_M
    upper, fore = abs(_UPPER_ARM_M), abs(_FOREARM_M)
    bend = np.arccos(np.clip((np.abs(wrist) ** 2 - upper**2 - fore**2) / (2 * upper * fore), -1, 1))
    rise = np.angle(wrist) - np.angle(upper + fore * np.exp(-1j * bend))
    lift = np.angle(_UPPER_ARM_M) - rise
    elbow = np.angle(_FOREARM_M) - (rise - bend) - lift
    pan = -np.angle(level)
    roll = yaw + pan + _ROLL_AT_ZERO_RAD
    return np.column_stack([pan, lift, elbow, np.pi / 2 - lift - elbow, roll])


def grasp_at(joints: Floats) -> tuple[Floats, Floats]:
    """The inverse of `reach`: the (B, 3) point and the yaw, for a hand that points down."""
    pan, pitch = joints[:, 0], np.exp(-1j * np.cumsum(joints[:, 1:4], axis=1))
    tip = _SHOULDER_M + pitch @ np.array([_UPPER_ARM_M, _FOREARM_M, _HAND_M])
    yaw = joints[:, 4] - pan - _ROLL_AT_ZERO_RAD
    level = _PAN_AXIS_X_M + tip.real * np.exp(-1j * pan) + _GRASP_OFFSET_M * np.exp(1j * yaw)
    return np.column_stack([level.real, level.imag, tip.imag]), yaw


def from_arm(vectors: Floats, pan: Floats) -> Floats:
    """(B, 3) vectors on the table's axes, as outward, leftward and up."""
    turned = (vectors[:, 0] + 1j * vectors[:, 1]) * np.exp(1j * pan)
    return np.column_stack([turned.real, turned.imag, vectors[:, 2]])
