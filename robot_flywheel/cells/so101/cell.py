"""The SO-101 cell. Its servos are soft and sticky, so the arm stops short of where it is sent."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from robot_flywheel.cells.so101.arm import (
    JOINTS,
    UNIT_RAD,
    ZERO_RAD,
    from_arm,
    grasp_at,
    reach,
    read_state,
)
from robot_flywheel.cells.so101.expert import OPEN, steer
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Attempt, Cell, Status
from robot_flywheel.sim.world import World

GOAL_TOLERANCE_M = 0.015
NEAR_MISS_M = 0.004
_PAD_RADIUS_M = 0.004
_MOTORS = Channel(names=tuple(f"{joint}.pos" for joint in JOINTS), units=(*["rad"] * 5, "1"))
_LIMITS = ((-1.92, 1.92), (-1.745, 1.745), (-1.69, 1.69), (-1.658, 1.658), (-2.744, 2.841), (0, 1))


class So101(Cell):
    name = "so101"
    job = "Pick up the cube, carry it over the fence and set it down on the goal"
    mjcf = Path(__file__).with_name("model.xml")
    episode_length_s = 6.0
    channels = Channels(
        fps=15,
        observations={
            "observation.state": _MOTORS,
            "observation.cube": Channel.of(out="m", left="m", up="m", twist="rad", base="m"),
            "observation.goal": Channel.of(out="m", left="m"),
            "observation.grip": Channel.of(holding="1"),
        },
        action=_MOTORS,
    )
    action_limits = dict(zip(_MOTORS.names, _LIMITS, strict=True))
    default_ranges = {
        "cube_size_m": (0.024, 0.03),
        "cube_mass_kg": (0.015, 0.05),
        "cube_x_m": (0.18, 0.24),
        "cube_y_m": (-0.09, -0.055),
        "cube_yaw_rad": (-0.4, 0.4),
        "goal_x_m": (0.18, 0.24),
        "goal_y_m": (0.055, 0.09),
        "pad_friction": (0.7, 1.1),
        "servo_gain_nm_rad": (10, 16),
        "servo_damping_nm_s_rad": (0.5, 0.9),
        "gear_friction_nm": (0.05, 0.25),
        "latency_steps": (0, 1.4),
        "sensor_noise_m": (0.0002, 0.001),
    }
    failure_modes = {
        "collided": "A finger hit the table or landed on the cube, or something hit the fence.",
        "dropped": "The cube fell, or was knocked away.",
        "not_grasped": "Time ran out before the cube was lifted.",
        "not_placed": "The cube was lifted, and time ran out before it was left on the goal.",
    }
    remember = ("dropped", "lifted", "onset")
    project_settings = {
        # Joint targets sweep much further than they may err, so a small share of that is enough.
        "pretrain": {"episodes": 500, "wander": 0.15},
        "finetune": {"steps": 1500},
        "evaluation": {"max_canary_pairs": 1000},  # there is one arm on a desk
    }

    def friction_nm(self, world: World) -> Floats:
        """(B, 6): the torque that each joint resists with before it moves."""
        return np.outer(world.scenes["gear_friction_nm"], [1, 1, 1, 1, 1, 0.25])

    def stage(self, world: World) -> None:
        scenes, physics, zero = world.scenes, world.physics, np.zeros(len(world))
        size, mass, turn = scenes["cube_size_m"], scenes["cube_mass_kg"], scenes["cube_yaw_rad"] / 2
        physics.geom("cube").size = np.outer(size / 2, np.ones(3))
        physics.body("cube").mass = mass[:, None]
        physics.body("cube").inertia = np.outer(mass * size**2 / 6, np.ones(3))
        place = [scenes["cube_x_m"], scenes["cube_y_m"], size / 2]
        physics.joint("cube").qpos = np.column_stack(
            [*place, np.cos(turn), zero, zero, np.sin(turn)]
        )
        for pad in range(4):
            physics.geom(f"pad{pad}").friction = np.outer(scenes["pad_friction"], [1, 0, 0])
        gain = scenes["servo_gain_nm_rad"][:, None]
        physics.expand("actuator_gainprm")[:, :, 0] = gain
        physics.expand("actuator_biasprm")[:, :, 1] = -gain
        physics.expand("dof_damping")[:, :6] = scenes["servo_damping_nm_s_rad"][:, None]
        physics.expand("dof_frictionloss")[:, :6] = self.friction_nm(world)
        home = np.append(reach(np.array([[0.2, -0.03, 0.065]]), np.zeros(1)), OPEN)
        physics.qpos[:, :6] = ZERO_RAD + UNIT_RAD * home
        for field in ("site_xpos", "geom_xpos", "qfrc_bias", "sensordata"):
            physics.bind(field)  # or it would read zero in the first frame
        world.memory.update({name: zero.copy() for name in self.remember})

    def observe(self, world: World) -> dict[str, Floats]:
        """A camera finds the cube and the goal. They are given from the jaws and from the cube."""
        state = read_state(world)
        noise, pan = (
            world.noise("camera", 7) * world.scenes["sensor_noise_m"][:, None],
            state.joints[:, 0],
        )
        cube = [from_arm(state.cube - state.grasp, pan), state.twist, state.cube_base]
        return {
            "observation.state": state.joints,
            "observation.cube": np.column_stack(cube) + noise[:, :5] * np.array([1, 1, 1, 10, 1]),
            "observation.goal": from_arm(state.to_goal, pan)[:, :2] + noise[:, 5:],
            "observation.grip": state.holding[:, None].astype(float),
        }

    def logged_poses(self, observations: Mapping[str, Floats], action: Floats) -> dict[str, Floats]:
        """The cube's tilt is not logged."""
        joints, seen = observations["observation.state"], observations["observation.cube"]
        (grasp, yaw), back = grasp_at(joints), -joints[:, 0]
        cube, turn = grasp + from_arm(seen, back), (yaw + seen[:, 3]) / 2
        goal = cube + from_arm(np.pad(observations["observation.goal"], ((0, 0), (0, 1))), back)
        angles = ZERO_RAD + UNIT_RAD * joints
        return {
            **{f"{joint}.qpos": angles[:, at] for at, joint in enumerate(JOINTS)},
            "cube.qpos": np.column_stack([cube, np.cos(turn), 0 * turn, 0 * turn, np.sin(turn)]),
            "cube.size": np.full(3, np.median(cube[:, 2] - seen[:, 4])),
            "goal.mark": np.append(np.median(goal[:, :2], axis=0), 0),
        }

    def actuate(self, world: World, action: Floats) -> None:
        world.physics.ctrl[:] = ZERO_RAD + UNIT_RAD * action

    def judge(self, world: World) -> Status:
        state, memory, half = read_state(world), world.memory, world.scenes["cube_size_m"] / 2
        pads = np.stack([world.view("geom", f"pad{pad}", "xpos") for pad in range(4)])
        turned = np.cos(state.cube_yaw) + np.abs(np.sin(state.cube_yaw))
        clearance = np.minimum.reduce(
            [
                *(pads[..., 2] - _PAD_RADIUS_M),
                *self._from_fence(pads, _PAD_RADIUS_M, _PAD_RADIUS_M),
                self._from_fence(state.cube, half * turned, half),
            ]
        )
        over_cube = pads[..., 2] > state.cube[:, 2] + half + _PAD_RADIUS_M / 2
        landed = (over_cube & (np.repeat(state.touch_n, 2, axis=1).T > 5)).any(axis=0)
        collision = (clearance <= 0) | landed
        velocity = world.view("joint", "cube", "qvel")[:, :3]
        speed = np.linalg.norm(velocity, axis=1)
        memory["dropped"] = (speed > 0.45) & ~state.holding
        memory["lifted"] = np.maximum(memory["lifted"], state.holding & (state.cube_base > 0.01))
        memory["onset"] = world.step * (collision | memory["dropped"])
        let_go = (state.joints[:, 5] > OPEN - 0.08) & ~state.holding & (speed < 0.02)
        on_goal = np.linalg.norm(state.to_goal, axis=1) < GOAL_TOLERANCE_M
        return Status(
            finished=on_goal & let_go & (state.cube_base < 0.002),
            lost=collision | memory["dropped"],
            damage=np.zeros(len(world), bool),
            collision=collision,
            near_miss=clearance < NEAR_MISS_M,
        )

    def _from_fence(
        self, centre: Floats, half_width: Floats | float, half_height: Floats | float
    ) -> Floats:
        _, thickness, height = self.model.geom("fence").size
        beside = np.abs(centre[..., 1]) - half_width - thickness
        above = centre[..., 2] - half_height - 2 * height
        return np.hypot(np.maximum(beside, 0), np.maximum(above, 0))

    def failure_mode(self, attempt: Attempt) -> str:
        if attempt.collision or attempt.ending["dropped"]:
            return "collided" if attempt.collision else "dropped"
        return "not_placed" if attempt.ending["lifted"] else "not_grasped"

    def onset(self, attempt: Attempt) -> int | None:
        return int(attempt.ending["onset"]) - 1 if attempt.ending["onset"] else None

    def expert(self, world: World) -> Floats:
        return steer(world)
