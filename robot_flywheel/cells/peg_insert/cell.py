"""The peg-insert cell. The camera errs by more than the clearance, so the peg goes in by feel."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Attempt, Cell, Status
from robot_flywheel.sim.world import World

AXES = ("x", "y", "z")
MARKS = ("thin_wall", "tight_seal", "glare")
"""Scores from the infeed's inspection camera. This simulator gives them no physical meaning."""

BORE_M, MOUTH_M = 0.014, 0.02
WRIST_N_M = np.array([8000, 8000, 2000])
SIDE_LIMIT_N = 9.0
YIELD_S = 0.15
"""The socket gives way under a sustained load, not under a tap."""
SEATING_S = 0.4
"""The peg is home once the seat has borne the seating force for this long."""
SPEED_M_S = 0.06
GIVE_M_S_N = np.array([0.0006, 0.0006, 0.0022])
"""How fast the expert gives way to a force. More would ring, with this wrist and some latency."""


def joints(world: World, prefix: str = "") -> Floats:
    return np.hstack([world.view("joint", prefix + axis, "qpos") for axis in AXES])


def force(world: World) -> Floats:
    """(B, 3): what the socket does to the peg, from the wrist's deflection."""
    return WRIST_N_M * joints(world, "wrist_")


def to_mouth(world: World) -> Floats:
    """(B, 3): from the gantry to where the camera puts the socket's mouth."""
    return np.column_stack([world.scenes[f"camera_{axis}_m"] for axis in AXES]) - joints(world)


def feel_in(aim: Floats, felt: Floats, press_n: Floats) -> Floats:
    """Aims by the camera above the mouth, and below it gives way to what it feels."""
    inside = np.clip(aim[:, 2] / 0.002 + 0.5, 0, 1)
    across = np.clip(5 * aim[:, :2], -0.04, 0.04) * (1 - inside[:, None])
    # Down a funnel, slowly over the lip, and more slowly still under a side load.
    funnel = 4 * (0.004 - aim[:, 2] - (1 - inside) * np.hypot(*aim[:, :2].T))
    free = np.where(aim[:, 2] < 0, funnel, 0.016 + 1.5 * aim[:, 2]).clip(0, 0.04)
    eased = free * np.clip(1.1 - np.hypot(*felt[:, :2].T) / 5, 0, 1)
    down = np.minimum(eased, GIVE_M_S_N[2] * (press_n - felt[:, 2]))
    return np.column_stack([across + GIVE_M_S_N[:2] * felt[:, :2], -down])


class PegInsert(Cell):
    name = "peg-insert"
    job = "Feel the peg into the socket and press it home"
    mjcf = Path(__file__).with_name("model.xml")
    episode_length_s = 4.5
    channels = Channels(
        fps=20,
        observations={
            "observation.socket": Channel.of(dx="m", dy="m", dz="m"),
            "observation.force": Channel.of(fx="N", fy="N", fz="N"),
            "observation.infeed": Channel.of(**dict.fromkeys(MARKS, "1")),
        },
        action=Channel.of(vx="m/s", vy="m/s", vz="m/s"),
    )
    action_limits = dict.fromkeys(channels.action.names, (-SPEED_M_S, SPEED_M_S))
    default_ranges = {
        "clearance_m": (0.001, 0.002),
        "friction": (0.1, 0.3),
        "seating_force_n": (12.0, 15.0),
        "cracking_force_n": (27.0, 31.0),
        "start_x_m": (-0.015, 0.015),
        "start_y_m": (-0.015, 0.015),
        "start_z_m": (0.012, 0.02),
        "camera_x_m": (-0.0025, 0.0025),
        "camera_y_m": (-0.0025, 0.0025),
        "camera_z_m": (-0.001, 0.001),
        "force_noise_n": (0.05, 0.2),
        "latency_steps": (0, 1.4),
        **dict.fromkeys(MARKS, (0.0, 1.0)),
    }
    failure_modes = {
        "hit_face": "The peg came down beside the mouth.",
        "scored": "A side load scored the bore.",
        "cracked": "The press cracked the socket.",
        "jammed": "The peg stuck on the lip or in the bore.",
        "unseated": "The peg reached the bottom and was not pressed home.",
        "stalled": "Time ran out with nothing else wrong.",
    }
    remember = ("scored", "cracked", "jammed", "unseated", "onset")

    def stage(self, world: World) -> None:
        scenes, peg = world.scenes, world.physics.geom("peg")
        peg.size = np.array([BORE_M / 2, 0.02, 0]) - np.outer(scenes["clearance_m"], [0.5, 0, 0])
        peg.friction = np.outer(scenes["friction"], [1, 0, 0])
        for axis in AXES:
            world.view("joint", axis, "qpos")[:, 0] = scenes[f"start_{axis}_m"]
        world.memory.update({name: np.zeros(len(world)) for name in ("seated_s", *self.remember)})
        world.memory["load_n"] = np.zeros((len(world), 3))

    def observe(self, world: World) -> dict[str, Floats]:
        noise = world.noise("force", 3) * world.scenes["force_noise_n"][:, None]
        return {
            "observation.socket": to_mouth(world) + 2e-5 * world.noise("encoders", 3),
            "observation.force": force(world) + noise,
            "observation.infeed": np.column_stack([world.scenes[mark] for mark in MARKS]),
        }

    def logged_poses(self, observations: Mapping[str, Floats], action: Floats) -> dict[str, Floats]:
        """The peg is where the camera puts it, which errs by a few millimetres."""
        gantry = -observations["observation.socket"]
        wrist = observations["observation.force"] / WRIST_N_M
        return {
            f"{prefix}{axis}.qpos": values[:, at]
            for prefix, values in (("", gantry), ("wrist_", wrist))
            for at, axis in enumerate(AXES)
        }

    def actuate(self, world: World, action: Floats) -> None:
        world.physics.ctrl[:] = np.clip(action, -SPEED_M_S, SPEED_M_S)

    def judge(self, world: World) -> Status:
        scenes, memory, tip = world.scenes, world.memory, joints(world) + joints(world, "wrist_")
        load, seat_n = memory["load_n"], world.view("sensor", "seat", "data")[:, 0]
        load += (force(world) - load) * (world.dt / YIELD_S)
        side = np.hypot(load[:, 0], load[:, 1]) / SIDE_LIMIT_N
        press = load[:, 2] / scenes["cracking_force_n"]
        beside = np.abs(tip[:, :2]).max(axis=1) > MOUTH_M / 2
        hit, overloaded = beside & (tip[:, 2] < 0.0005), (side > 1) | (press > 1)
        memory["seated_s"] = (memory["seated_s"] + world.dt) * (seat_n > scenes["seating_force_n"])
        status = Status(
            finished=memory["seated_s"] > SEATING_S - world.dt / 2,
            lost=overloaded | hit,
            damage=overloaded,
            collision=hit,
            near_miss=(beside & (tip[:, 2] < 0.003)) | (side > 0.85) | (press > 0.9),
        )
        stuck = (load[:, 2] > 5) & (seat_n == 0)
        memory.update(scored=side > 1, cracked=press > 1, jammed=stuck, unseated=seat_n > 0)
        # Trouble began with the contact that the attempt ended in.
        touching = (np.abs(force(world)).max(axis=1) > 2) | hit
        memory["onset"] = touching * np.where(memory["onset"], memory["onset"], world.step)
        return status

    def failure_mode(self, attempt: Attempt) -> str:
        causes = {"hit_face": attempt.collision, **attempt.ending}
        return next((mode for mode in self.failure_modes if causes.get(mode)), "stalled")

    def onset(self, attempt: Attempt) -> int | None:
        return int(attempt.ending["onset"]) - 1 if attempt.ending["onset"] else None

    def expert(self, world: World) -> Floats:
        press_n = np.sqrt(world.scenes["seating_force_n"] * world.scenes["cracking_force_n"])
        return feel_in(to_mouth(world), force(world), press_n)
