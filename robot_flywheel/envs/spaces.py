"""An environment's observations and actions, as the flywheel's channels."""

import math
from functools import cached_property

import numpy as np
from pydantic import ConfigDict, Field

from robot_flywheel.episodes.channels import Channel, Channels
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.scenes import Range

_STATE = "observation.state"


class Box(Frozen):
    path: tuple[str, ...]
    """Its keys within a Dict observation."""
    shape: tuple[int, ...]
    is_image: bool

    @property
    def key(self) -> str:
        """As LeRobot names it, so that its datasets and policies fit."""
        if not self.is_image:
            own = self.path not in ((), ("agent_pos",), ("observation",))
            return _key("observation", *self.path) if own else _STATE
        if self.path in ((), ("pixels",)):
            return "observation.image"
        return _key("observation.images", *self.path[self.path[0] == "pixels" :])


class Spaces(Frozen):
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants")

    observations: tuple[Box, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    fps: float | None = Field(gt=0, lt=math.inf)
    max_steps: int | None
    ranges: dict[str, Range]
    task: str | None
    signals: tuple[str, ...]
    """The keys of its first step's `info` that the flywheel reads."""

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Each channel's place in the flat observation, which has no picture."""
        columns, start = {}, 0
        for box in self.observations:
            if not box.is_image:
                columns[box.key] = slice(start, start := start + math.prod(box.shape))
        return columns

    @property
    def width(self) -> int:
        return max((one.stop for one in self.columns.values()), default=0)

    @property
    def cameras(self) -> list[Box]:
        return [box for box in self.observations if box.is_image]

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        return np.array(self.low), np.array(self.high)

    def channels(self, name: str, fps: float | None) -> Channels:
        if not (fps := fps or self.fps):
            raise InputError(
                f'{name} has no metadata["render_fps"]. Give its control rate with --fps, or as '
                "simulation.fps."
            )
        if not self.columns:
            raise InputError(f"{name} observes only pictures. Add the robot's state to them.")
        if len({box.key for box in self.observations}) < len(self.observations):
            raise InputError(f"Two of {name}'s observations would have one name. Rename one.")
        observations = {
            key: _numbered(key.removeprefix("observation."), at.stop - at.start)
            for key, at in self.columns.items()
        }
        action = _numbered("action", len(self.low))
        return Channels(fps=fps, observations=observations, action=action)


def _key(*parts: str) -> str:
    """LeRobot makes folders of keys."""
    return ".".join(parts).replace("/", ".")


def _numbered(name: str, count: int) -> Channel:
    return Channel(names=tuple(f"{name}_{number}" for number in range(count)))
