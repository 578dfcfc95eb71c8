"""A script that reads the true state. It keeps no memory, so it can take over at any moment."""

import numpy as np

from robot_flywheel.cells.so101.arm import reach, read_state
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.world import World

OPEN = 0.36
SHUT = 0.1
_HOVER_M = 0.04
_STRIDE_M = 0.07
_GAIN = 0.6
"""The share of the way that each command asks for. More overshoots when commands are late."""
_SETTLED_RAD = 0.02
"""Closer than this, the push against friction fades, or the joint would hunt."""


def steer(world: World) -> Floats:
    """(B, 6) targets, which lead each joint by enough to overcome gravity and its friction."""
    state = read_state(world)
    to_cube, holding = state.cube - state.grasp, state.holding
    astray = np.hypot(*to_cube[:, :2].T) + 0.02 * np.abs(state.twist)
    remaining = np.hypot(*state.to_goal[:, :2].T)

    # Once the jaws are closing they push the cube aside, which is no reason to stop.
    closing = np.clip((OPEN - 0.02 - state.joints[:, 5]) / 0.08, 0, 1)
    slack = 0.008 + 0.012 * closing
    fetch = to_cube.copy()
    fetch[:, :2] *= 1 - closing[:, None] * (astray < slack)[:, None]
    fetch[:, 2] += 0.002 + np.clip(2 * (astray - slack), 0, _HOVER_M)
    around = (astray < slack) & (to_cube[:, 2] > -slack)

    # The cube must be above the fence before it goes across.
    before_fence = state.cube[:, 1] < 0
    pace = np.where(before_fence, np.clip((state.cube_base - 0.008) / 0.02, 0, 1), 1)
    carry = _at_most(state.to_goal, _STRIDE_M) * pace[:, None]
    carry[:, 2] = np.clip(1.5 * (remaining - 0.01), 0, _HOVER_M) - state.cube_base
    placed = (remaining < np.where(holding, 0.01, 0.015)) & (state.cube_base < 0.006)

    move = np.where((holding | placed)[:, None], carry, _at_most(fetch, _STRIDE_M))
    yaw = state.cube_yaw - state.twist * (holding | placed)
    error = reach(state.grasp + move, yaw) - state.joints[:, :5]
    # From the physics and not the scene, since a calibration may have fitted each joint's.
    friction_nm = world.physics.expand("dof_frictionloss")[:, :5]
    gain = world.physics.expand("actuator_gainprm")[:, :5, 0]
    load_nm = world.physics.qfrc_bias[:, :5] + friction_nm * np.tanh(error / _SETTLED_RAD)
    lead = np.clip(_GAIN * error, -0.25, 0.25) + load_nm / gain
    jaws = np.where((holding | around) & ~placed, SHUT, OPEN)
    return np.column_stack([state.joints[:, :5] + lead, jaws])


def _at_most(vectors: Floats, length: float) -> Floats:
    return vectors * length / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), length)
