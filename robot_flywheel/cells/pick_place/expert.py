"""A script that does the job from the true state. It has no memory, so it can start anywhere."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.cells.pick_place.state import OPEN_M, read_state
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.world import World

GAIN_PER_S = 3.8
CARRY_HEIGHT_M = 0.075
LIFT_SPEED_M_S = 0.3
REACH_SPEED_M_S = 0.45


class Handling(NamedTuple):
    """How to treat each object."""

    force_n: Floats
    depth_m: Floats | float = 0.03
    """How far below its top to grip it."""
    speed_m_s: Floats | float = REACH_SPEED_M_S
    """How fast to carry it."""


def slip_force_n(mass_kg: Floats, friction: Floats) -> Floats:
    """The grip at which two pads just carry the object's weight."""
    return mass_kg * 9.81 / (2 * friction)


def steer(world: World, handling: Handling) -> Floats:
    """(B, 6) actions: vx, vy, vz, yaw rate, close, grip force."""
    state, holding = read_state(world), read_state(world).holding
    to_object = state.object - state.gripper
    to_goal = state.goal - state.object[:, :2]
    off_object, off_goal = np.hypot(*to_object[:, :2].T), np.hypot(*to_goal.T)
    delivered = (off_goal < 0.01) & (state.base < 0.005)

    # Reaching: down a funnel that keeps the pads above the object until they straddle it.
    to_grip = to_object[:, 2] + world.scenes["height_m"] / 2 - handling.depth_m
    misfit = off_object + 0.03 * np.abs(to_object[:, 3])
    too_narrow = (state.opening < world.scenes["width_m"] + 0.012) & (to_grip < -0.016)
    hover = np.maximum(_ramp(misfit, 0.012, 0.04), too_narrow)
    reach_z = to_grip + (handling.depth_m + 0.025) * hover
    reach = _limited(GAIN_PER_S * to_object[:, :2], REACH_SPEED_M_S)
    # Once the jaws are moving, a small error is no reason to start again.
    slack = np.where(state.opening < OPEN_M - 0.004, 2.0, 1.0)
    straddling = (np.abs(to_grip) < 0.008 * slack) & (misfit < 0.012 * slack)

    # Carrying: up before across, and down a second funnel onto the goal.
    carry_z = CARRY_HEIGHT_M * _ramp(off_goal, 0.012, 0.07) - state.base - 0.002
    clear = np.maximum(_ramp(state.base, 0.01, 0.05), 1 - _ramp(off_goal, 0.06, 0.09))
    carry = _limited(GAIN_PER_S * to_goal, clear * handling.speed_m_s)

    moving = ~(delivered & ~holding)
    rise = np.clip(
        GAIN_PER_S * np.where(holding, carry_z, reach_z), -LIFT_SPEED_M_S, LIFT_SPEED_M_S
    )
    return np.column_stack(
        [
            np.where(holding[:, None], carry, reach) * moving[:, None],
            rise * moving,
            GAIN_PER_S * to_object[:, 3] * (~holding & moving),
            (holding | straddling) & ~delivered,
            handling.force_n,
        ]
    )


def _ramp(value: Floats, zero: float, one: float) -> Floats:
    return np.clip((value - zero) / (one - zero), 0, 1)


def _limited(velocity: Floats, speed: Floats | float) -> Floats:
    return velocity * np.minimum(1, speed / (np.hypot(*velocity.T) + 1e-9))[:, None]
