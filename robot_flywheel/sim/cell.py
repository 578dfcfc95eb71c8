"""What the flywheel needs to know about a robot and its job, in simulation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import mujoco

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Mask, Pictures
from robot_flywheel.errors import InputError, choices
from robot_flywheel.sim.fingerprint import code_of, model_parts
from robot_flywheel.sim.scenes import Range, Scenes, seed_of
from robot_flywheel.sim.sight import Sight
from robot_flywheel.sim.world import World

LATENCY = "latency_steps"
"""A cell that has a range of this name gets its actions delayed by that many control steps."""


class Status(NamedTuple):
    """Each is (B,) and describes this step. Rollouts remember whatever has ever happened."""

    finished: Mask
    """The job is done. That is a success unless there was damage or a collision on the way."""
    lost: Mask
    """The job can no longer be done."""
    damage: Mask
    collision: Mask
    near_miss: Mask


class Attempt(NamedTuple):
    """An episode with what only the simulator knows about it."""

    episode: Episode
    finished: bool
    damage: bool
    collision: bool
    near_miss: bool
    ending: dict[str, float]
    """What `Cell.remember` asked for."""
    diverged: bool = False
    """The physics ran away, or an action or observation was not a number. It ended there."""

    @property
    def success(self) -> bool:
        return self.finished and not (self.damage or self.collision or self.diverged)


class Shown(NamedTuple):
    """For each scene, the frame of a demonstration that it has got to."""

    observations: Mapping[str, Floats]
    action: Floats
    motion: Floats
    """(B, d): how the pose changed over the next `follow_ahead_s`, under such actions."""


class Cell(ABC):
    """Methods work on a whole batch. State that lasts belongs in `world.memory`, not here."""

    name: ClassVar[str]
    job: ClassVar[str]
    mjcf: ClassVar[Path]
    channels: ClassVar[Channels]
    episode_length_s: ClassVar[float]
    default_ranges: ClassVar[Mapping[str, Range]]
    failure_modes: ClassVar[Mapping[str, str]]
    segment_names: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    """Its `phases`, `events` and `gripper_states`, each name with its description."""
    action_limits: ClassVar[Mapping[str, Range]] = {}
    """What the robot accepts, by action name."""
    project_settings: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """What a new project starts with in place of the defaults, by section of flywheel.yaml."""
    context: ClassVar[tuple[str, ...]] = ()
    """The scene values that a context-aware policy learns to infer from its recent history."""
    remember: ClassVar[tuple[str, ...]] = ()
    """Entries of `world.memory` to keep as they stand when an episode ends."""
    pose_tolerance: ClassVar[tuple[float, ...]] = ()
    """For each element of `pose`, how far off a demonstration's path is still on it."""
    follow_ahead_s: ClassVar[float] = 0.2
    """`follow` aims at where the demonstration was this much later."""
    sight: Sight | None = None
    """With `channels.camera` and `picture`: how to train an encoder for that camera."""
    like_the_site: ClassVar[bool] = False
    """True of a calibrated twin, in which a policy is told that it is at the site."""
    dynamics: Callable[[World], None] | None = None
    """A calibrated twin's correction to the physics."""

    def __init__(self, ranges: Mapping[str, Range] | None = None) -> None:
        for name, (low, _) in (ranges or {}).items():
            if name not in self.default_ranges:
                raise InputError(
                    f"The cell {self.name} does not randomise {name!r}. "
                    + choices(name, self.default_ranges)
                )
            if low < 0 <= self.default_ranges[name][0]:
                raise InputError(f"The range of {name} starts at {low}. It cannot be negative.")
        self.ranges = {**self.default_ranges, **(ranges or {})}

    @cached_property
    def model(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_path(str(self.mjcf))

    @property
    def shape(self) -> str:
        """What must stay the same for a calibration to hold: "name model/code"."""
        mjcf = Path(self.mjcf)
        parts = [sha256(file.read_bytes()).hexdigest() for file in model_parts(mjcf)]
        classes = [one for one in type(self).__mro__ if issubclass(one, Cell) and one is not Cell]
        model = seed_of(mjcf.read_bytes(), sorted(self.ranges), *parts)
        return f"{self.name} {model:x}/{seed_of(*code_of(classes)):x}"

    def draw(self, scenes: Scenes) -> Scenes:
        """Give each scene its values."""
        return scenes.drawn(self.ranges)

    def draw_given(self, scenes: Scenes, values: Mapping[str, Floats]) -> Scenes:
        """With these values. Whatever the cell derives from a range follows them."""
        return self.draw(scenes.with_values(values)).with_values(values)

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        """Optional: stress suites by name, each made by drawing `scenes` and making them hard."""
        return {}

    @abstractmethod
    def stage(self, world: World) -> None:
        """Write the scenes into the physics, before the first step."""

    @abstractmethod
    def observe(self, world: World) -> dict[str, Floats]:
        """What the sensors read, noise included: channel to (B, n)."""

    @abstractmethod
    def actuate(self, world: World, action: Floats) -> None:
        """Turn (B, n) actions into controls."""

    @abstractmethod
    def judge(self, world: World) -> Status:
        """Apply the success and safety rules. Called once after each step."""

    @abstractmethod
    def failure_mode(self, attempt: Attempt) -> str:
        """Which of `failure_modes` a failed attempt was."""

    def picture(self, world: World) -> Pictures:
        """With `channels.camera`: what it shows. `observe` gives its channel as if well encoded."""
        raise NotImplementedError

    def onset(self, attempt: Attempt) -> int | None:
        """Optional: the frame in which a failure first showed."""
        return None

    def segments(self, episode: Episode) -> list[tuple[str, str, int, int]]:
        """Optional: track, name, start and stop, from the channels of any episode of this cell."""
        return []

    def logged_poses(self, observations: Mapping[str, Floats], action: Floats) -> dict[str, Floats]:
        """Optional, to draw an episode from its (T, n) channels: where the log puts each part.

        `JOINT.qpos` has a row for each frame. `GEOM.size` is MuJoCo's three numbers, and zeros
        hide the geom. `NAME.mark` is a place to point out, such as the goal.
        """
        return {}

    def expert(self, world: World) -> Floats:
        """Optional: the (B, n) actions of a script that may read the true state."""
        raise NotImplementedError

    @property
    def has_expert(self) -> bool:
        return type(self).expert is not Cell.expert

    def pose(self, observations: Mapping[str, Floats], phase: str) -> Floats:
        """Optional, to multiply demonstrations: (B, d), the tool relative to the phase's object.

        An element that `follow` does not steer, such as whether a grip has taken, is waited for.
        """
        raise NotImplementedError

    def follow(
        self, observations: Mapping[str, Floats], phase: str, error: Floats, shown: Shown
    ) -> Floats:
        """Optional, with `pose`: the (B, n) actions that change it by `error` in `follow_ahead_s`.

        Whatever is no motion, such as a gripper's command, is taken from `shown`.
        """
        raise NotImplementedError

    @property
    def can_follow(self) -> bool:
        return type(self).pose is not Cell.pose and type(self).follow is not Cell.follow
