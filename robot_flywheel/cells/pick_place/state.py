"""The true state of the pick-place cell, in the table's frame: metres, radians, newtons."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.sim.world import World

OPEN_M = 0.1
"""The gap between the pads when the jaws are open."""
TOUCH_N = 0.15


class State(NamedTuple):
    gripper: Floats
    """(B, 4): x, y, z and yaw of the point between the pads."""
    opening: Floats
    squeeze: Floats
    """The smaller of the two jaws' forces on the object."""
    press: Floats
    """The larger of them."""
    object: Floats
    """(B, 4): x, y, z of its centre, and its yaw, which is 0 for a can."""
    uprightness: Floats
    """The cosine of its tilt."""
    base: Floats
    """The height of its underside."""
    goal: Floats
    """(B, 2)."""

    @property
    def holding(self) -> Mask:
        return self.squeeze > TOUCH_N


def read_state(world: World) -> State:
    """Worked out once a step, however many ask for it."""
    if world.memory.get("state_step") == world.step:
        return world.memory["state"]
    scenes, pose = world.scenes, world.view("joint", "object", "qpos")
    w, x, y, z = pose[:, 3:].T
    yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)) * scenes["is_box"]
    left, right = (world.view("sensor", side, "data")[:, 0] for side in ("left", "right"))
    state = State(
        gripper=np.hstack([world.view("joint", axis, "qpos") for axis in ("x", "y", "z", "yaw")]),
        opening=OPEN_M - 2 * world.view("joint", "left", "qpos")[:, 0],
        squeeze=np.minimum(left, right),
        press=np.maximum(left, right),
        object=np.column_stack([pose[:, :3], yaw]),
        uprightness=1 - 2 * (x * x + y * y),
        base=pose[:, 2] - scenes["height_m"] / 2,
        goal=np.column_stack([scenes["goal_x_m"], scenes["goal_y_m"]]),
    )
    world.memory.update(state=state, state_step=world.step)
    return state
