"""The pick-place cell. Too little grip drops the object, and too much crushes it."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

import numpy as np

from robot_flywheel.cells.pick_place import phases
from robot_flywheel.cells.pick_place.expert import Handling, slip_force_n, steer
from robot_flywheel.cells.pick_place.state import read_state
from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.sim.cell import Attempt, Cell, Shown, Status
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World

MARKS = ("dent", "gloss", "glare", "open_lid", "loose_cap")
"""Scores from the infeed's inspection camera. This simulator gives them no physical meaning."""

GOAL_TOLERANCE_M = 0.018
NEAR_MISS_M = 0.01
JAW_SPEED_M_S = 0.14
WALL_YIELD_S = 0.2
"""A wall gives way under a sustained load, not under the tap of the closing jaws."""
_LIGHTEST_KG = 0.01
_LIMITS = np.array([[-0.6, -0.6, -0.4, -3, 0, 0.3], [0.6, 0.6, 0.4, 3, 1, 40]])


def note_onset(world: World, trouble: Mask) -> None:
    onset = world.memory["onset"]
    onset[trouble & (onset == 0)] = world.step


class PickPlace(Cell):
    name = "pick-place"
    job = "Carry the can or box over the rail and set it down on the goal"
    mjcf = Path(__file__).with_name("model.xml")
    episode_length_s = 7.0
    channels = Channels(
        fps=20,
        observations={
            "observation.state": Channel.of(x="m", y="m", z="m", opening="m", holding="1"),
            "observation.object": Channel.of(dx="m", dy="m", dz="m", dyaw="rad", base="m"),
            "observation.goal": Channel.of(dx="m", dy="m"),
            "observation.infeed": Channel.of(
                width="m", height="m", is_box="1", weight="kg", **dict.fromkeys(MARKS, "1")
            ),
        },
        action=Channel.of(vx="m/s", vy="m/s", vz="m/s", vyaw="rad/s", close="1", force="N"),
    )
    action_limits = MappingProxyType(
        dict(zip(channels.action.names, map(tuple, _LIMITS.T.tolist()), strict=True))
    )
    default_ranges = MappingProxyType(
        {
            "pad_friction": (0.7, 1.1),
            "mass_kg": (0.08, 0.55),
            "width_m": (0.045, 0.068),
            "height_m": (0.08, 0.12),
            "wall_strength": (0.92, 1.08),
            "object_x_m": (-0.08, 0.08),
            "object_y_m": (-0.17, -0.11),
            "object_yaw_rad": (-0.5, 0.5),
            "goal_x_m": (-0.08, 0.08),
            "goal_y_m": (0.11, 0.17),
            "latency_steps": (0, 1.4),
            "sensor_noise_m": (0.0002, 0.001),
        }
    )
    failure_modes = MappingProxyType(
        {
            "slipped": "The object slid out of the pads or never left the table.",
            "crushed": "The grip damaged the object.",
            "spilled": "The contents came out.",
            "collided": "The gripper or the object hit something.",
            "toppled": "The object fell over.",
            "stalled": "Time ran out with nothing else wrong.",
        }
    )
    segment_names = MappingProxyType(
        {
            "phases": {
                "reach": "Moving to the object.",
                "grasp": "Closing on it.",
                "carry": "Lifting it and taking it across.",
                "place": "Setting it down and letting go.",
            },
            "events": {"grasp": "Both pads take hold.", "release": "The hold ends."},
            "gripper_states": {
                "open": "Open or opening.",
                "closing": "Closing on nothing yet.",
                "holding": "Closed on the object.",
            },
        }
    )
    context = ("pad_friction", "mass_kg", "latency_steps")
    remember: ClassVar[tuple[str, ...]] = ("overload", "toppled", "slipped", "onset")
    pose_tolerance = (0.008, 0.008, 0.008, 0.15, 0.5)

    def draw(self, scenes: Scenes) -> Scenes:
        marks = {mark: scenes.uniform(mark) for mark in MARKS}
        shape = {"is_box": np.rint(scenes.uniform("is_box"))}
        return super().draw(scenes).with_values(marks | shape)

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        worst = {
            "mass_kg": self.ranges["mass_kg"][1],
            "pad_friction": self.ranges["pad_friction"][0],
        }
        values = {name: np.full(len(scenes), value) for name, value in worst.items()}
        return {"heavy and slippery": self.draw(scenes).with_values(values)}

    @staticmethod
    def crush_force_n(scenes: Scenes) -> Floats:
        """Contents brace a container, so a fuller one takes a harder grip."""
        return scenes["wall_strength"] * (1 + 30 * scenes["mass_kg"])

    def stage(self, world: World) -> None:
        scenes, physics = world.scenes, world.physics
        mass, radius, half = scenes["mass_kg"], scenes["width_m"] / 2, scenes["height_m"] / 2
        is_box, zero = scenes["is_box"], np.zeros(len(world))
        physics.geom("can").size = np.column_stack([radius, half, zero])
        physics.geom("box").size = np.column_stack([1.15 * radius, radius, half])
        physics.geom("can").contype = 1 - is_box[:, None]
        physics.geom("box").contype = is_box[:, None]
        across = mass * (radius**2 / 4 + half**2 / 3)
        physics.body("object").mass = mass[:, None]
        physics.body("object").inertia = np.column_stack([across, across, mass * radius**2 / 2])
        for pad in range(4):
            physics.geom(f"pad{pad}").friction = np.outer(scenes["pad_friction"], [1, 0.015, 1e-4])
        turn = scenes["object_yaw_rad"] / 2
        physics.joint("object").qpos = np.column_stack(
            [
                scenes["object_x_m"],
                scenes["object_y_m"],
                half,
                np.cos(turn),
                zero,
                zero,
                np.sin(turn),
            ]
        )
        physics.joint("y").qpos = -0.08
        physics.joint("z").qpos = 0.16
        physics.expand("dof_damping")
        world.memory.update(
            {name: np.zeros(len(world)) for name in ("wall_load_n", *self.remember)}
        )
        world.memory["infeed"] = np.column_stack(
            [scenes[name] for name in ("width_m", "height_m", "is_box", "mass_kg", *MARKS)]
        ) + world.noise("infeed", 9) * np.array([5e-4, 5e-4, 0, 2e-3, *[0.03] * len(MARKS)])

    def camera(self, world: World) -> Floats:
        """(B, 4): where the overhead camera believes the object is."""
        noise = world.noise("camera", 4) * world.scenes["sensor_noise_m"][:, None]
        return read_state(world).object + noise * np.array([1, 1, 1, 10])

    def encoders(self, world: World) -> Floats:
        """(B, 4): where the gantry believes the gripper is."""
        return read_state(world).gripper

    def observe(self, world: World) -> dict[str, Floats]:
        state, seen, gripper = read_state(world), self.camera(world), self.encoders(world)
        base = seen[:, 2] - world.scenes["height_m"] / 2
        return {
            "observation.state": np.column_stack([gripper[:, :3], state.opening, state.holding]),
            "observation.object": np.column_stack([seen - gripper, base]),
            "observation.goal": state.goal - seen[:, :2],
            "observation.infeed": world.memory["infeed"],
        }

    def actuate(self, world: World, action: Floats) -> None:
        action = np.clip(action, *_LIMITS)
        force = np.where(action[:, 4] > 0.5, action[:, 5], -3.0)[:, None]
        world.physics.ctrl[:] = np.hstack([action[:, :4], force, force])
        # The jaws travel at one speed and stall at the commanded force, as an electric
        # gripper's do.
        for jaw in ("left", "right"):
            world.view("joint", jaw, "damping")[:] = np.abs(force) / JAW_SPEED_M_S

    def judge(self, world: World) -> Status:
        state, scenes, load = read_state(world), world.scenes, world.memory["wall_load_n"]
        load += (state.squeeze - load) * (world.dt / WALL_YIELD_S)
        beside_rail = np.abs(state.object[:, 1]) - 0.6 * scenes["width_m"] - 0.005
        clearance = np.hypot(np.maximum(beside_rail, 0), np.maximum(state.base - 0.04, 0))
        on_goal = np.hypot(*(state.goal - state.object[:, :2]).T) < GOAL_TOLERANCE_M
        released = state.opening > scenes["width_m"] + 0.01
        falling = world.view("joint", "object", "qvel")[:, 2] < -0.6
        rammed = (state.press > 45) & ~state.holding
        status = Status(
            finished=on_goal & released & (state.base < 0.002) & (state.uprightness > 0.99),
            lost=falling | (state.uprightness < 0.7),
            damage=load > self.crush_force_n(scenes),
            collision=(clearance < 0.001) | rammed,
            near_miss=clearance < NEAR_MISS_M,
        )
        memory, depth = world.memory, state.base + scenes["height_m"] - state.gripper[:, 2]
        memory["overload"] = np.maximum(memory["overload"], load / self.crush_force_n(scenes))
        memory["toppled"] = state.uprightness < 0.7
        memory["slipped"] = (state.holding & (depth < 0.008)) | (memory["slipped"] > 0)
        note_onset(world, status.damage | status.collision | status.lost | memory["slipped"])
        return status

    def failure_mode(self, attempt: Attempt) -> str:
        causes = {
            "crushed": attempt.ending["overload"] > 1,
            "slipped": attempt.ending["slipped"],
            "collided": attempt.collision,
            "toppled": attempt.ending["toppled"],
        }
        return next((mode for mode, happened in causes.items() if happened), "stalled")

    def onset(self, attempt: Attempt) -> int | None:
        return int(attempt.ending["onset"]) - 1 if attempt.ending["onset"] else None

    def logged_poses(self, observations: Mapping[str, Floats], action: Floats) -> dict[str, Floats]:
        """The gripper's yaw is not logged, so it follows the commands. Nor is any tilt."""
        state, seen = observations["observation.state"], observations["observation.object"]
        width, height, is_box = observations["observation.infeed"][0, :3]
        yaw = (np.cumsum(action[:, 3]) - action[:, 3]) / self.channels.fps
        place, turn, is_box = state[:, :3] + seen[:, :3], (yaw + seen[:, 3]) / 2, is_box > 0.5
        goal = np.median(place[:, :2] + observations["observation.goal"], axis=0)
        return {
            **{f"{axis}.qpos": state[:, at] for at, axis in enumerate("xyz")},
            **dict.fromkeys(("left.qpos", "right.qpos"), 0.05 - state[:, 3] / 2),
            "yaw.qpos": yaw,
            "object.qpos": np.column_stack([place, np.cos(turn), 0 * turn, 0 * turn, np.sin(turn)]),
            "can.size": np.array([width, height, 0]) / 2 * (not is_box),
            "box.size": np.array([1.15 * width, width, height]) / 2 * is_box,
            "goal.mark": np.append(goal, 0),
        }

    def segments(self, episode: Episode) -> list[tuple[str, str, int, int]]:
        return phases.segments(episode)

    def pose(self, observations: Mapping[str, Floats], phase: str) -> Floats:
        """The pads from the object's top, then the object from the goal; and whether it is held."""
        dx, dy, dz, dyaw, base = observations["observation.object"].T
        holding = observations["observation.state"][:, 4]
        if phase in ("reach", "grasp"):
            top = dz + observations["observation.infeed"][:, 1] / 2
            return np.column_stack([-dx, -dy, -top, -dyaw, holding])
        return np.column_stack([-observations["observation.goal"], base, 0 * dyaw, holding])

    def follow(
        self, observations: Mapping[str, Floats], phase: str, error: Floats, shown: Shown
    ) -> Floats:
        """The grip that was shown, in proportion to the weight that the infeed reads."""
        weight, then = (
            one["observation.infeed"][:, 3] for one in (observations, shown.observations)
        )
        close, force = shown.action[:, 4:].T
        force = force * weight / np.maximum(then, _LIGHTEST_KG)
        velocity = error[:, :4] / self.follow_ahead_s
        return np.clip(np.column_stack([velocity, close, force]), *_LIMITS)

    def grip_n(self, scenes: Scenes) -> Floats:
        """A margin over slipping or, where that would come near crushing, between the two."""
        slip = slip_force_n(scenes["mass_kg"], scenes["pad_friction"])
        return np.minimum(1.9 * slip + 0.3, np.sqrt(1.2 * slip * self.crush_force_n(scenes)))

    def expert(self, world: World) -> Floats:
        return steer(world, Handling(force_n=self.grip_n(world.scenes)))
