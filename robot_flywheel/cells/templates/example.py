"""A cell: a robot and its job, in simulation. Change this one into yours.

Every method works on a batch: each array has one row for each scene. Run `flywheel check` after
each change.
"""

from pathlib import Path

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Attempt, Cell, Status
from robot_flywheel.sim.world import World

AXES = ("x", "y")
TOLERANCE_M = 0.004
GUARD_M = 0.03
"""A guard stands this far beyond the mark."""


def joints(world: World, field: str) -> Floats:
    return np.hstack([world.view("joint", axis, field) for axis in AXES])


def to_mark(world: World) -> Floats:
    return world.memory["mark"] - joints(world, "qpos")


class Carriage(Cell):
    name = "carriage"
    job = "Bring the loaded carriage to rest on the mark"
    mjcf = Path(__file__).with_suffix(".xml")
    episode_length_s = 3.0

    # What the policy senses and commands. The real robot must use the same names and units.
    channels = Channels(
        fps=20,
        observations={
            "observation.state": Channel.of(vx="m/s", vy="m/s"),
            "observation.mark": Channel.of(dx="m", dy="m"),
        },
        action=Channel.of(fx="N", fy="N"),
    )
    action_limits = {"fx": (-15, 15), "fy": (-15, 15)}

    # Each scene draws one value from each range: read it as world.scenes["mass_kg"].
    default_ranges = {
        "mass_kg": (0.8, 1.4),
        "cable_drag_n": (0.0, 0.12),
        "mark_x_m": (0.1, 0.2),
        "mark_y_m": (-0.1, 0.1),
        "sensor_noise_m": (0.0001, 0.0004),
    }

    # The words that annotators choose from.
    failure_modes = {
        "overshot": "It ran into the guard behind the mark.",
        "missed": "Time ran out before it came to rest on the mark.",
    }

    def stage(self, world: World) -> None:
        """Write the scenes into the physics. What must last the episode goes in world.memory."""
        scenes = world.scenes
        world.physics.body("carriage").mass = scenes["mass_kg"][:, None]
        world.view("joint", "x", "qfrc_applied")[:, 0] = -scenes["cable_drag_n"]
        world.memory["mark"] = np.column_stack([scenes["mark_x_m"], scenes["mark_y_m"]])

    def observe(self, world: World) -> dict[str, Floats]:
        """Take noise from world.noise, so that a seed fixes it."""
        noise = world.noise("encoders", 2) * world.scenes["sensor_noise_m"][:, None]
        return {
            "observation.state": joints(world, "qvel"),
            "observation.mark": to_mark(world) + noise,
        }

    def actuate(self, world: World, action: Floats) -> None:
        world.physics.ctrl[:] = action

    def judge(self, world: World) -> Status:
        """An attempt succeeds if it finishes with no damage or collision on the way."""
        error, never = to_mark(world), np.zeros(len(world), bool)
        at_rest = np.linalg.norm(joints(world, "qvel"), axis=1) < 0.01
        return Status(
            finished=(np.linalg.norm(error, axis=1) < TOLERANCE_M) & at_rest,
            lost=error[:, 0] < -GUARD_M,
            damage=never,
            collision=error[:, 0] < -GUARD_M,
            near_miss=error[:, 0] < -GUARD_M / 2,
        )

    def failure_mode(self, attempt: Attempt) -> str:
        return "overshot" if attempt.collision else "missed"

    def expert(self, world: World) -> Floats:
        """Optional, and it may read the true state. Without one, ingest demonstrations."""
        force = 40 * to_mark(world) - 8 * joints(world, "qvel")
        force[:, 0] += world.scenes["cable_drag_n"]
        return force
