"""One attempt by a robot, and where it came from."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from operator import not_
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, ConfigDict, Field

from robot_flywheel.schema import Frozen

if TYPE_CHECKING:
    from robot_flywheel.episodes.clip import Clip

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Mask: TypeAlias = NDArray[np.bool_]
Pictures: TypeAlias = NDArray[np.uint8]
"""(N, height, width, 3) RGB."""

SIGHT = "observation.sight"
"""The channel of a frozen, pretrained encoder: for each camera, 1 if filmed, then features."""
PLANNED_SCENE = re.compile(
    r"scene-cycle-\d+(?:-more-\d+)?-\d{3,}|suite-(?:ep-[0-9a-f]{14}|[0-9a-f]{6}-\d{3,})",
    re.IGNORECASE,
)
"""The names that trial plans give. Whatever is recorded in such a scene is a trial."""

Purpose: TypeAlias = Literal[
    "production", "demonstration", "correction", "trial", "excitation", "exploration"
]
Outcome: TypeAlias = Literal["success", "recovered", "failure", "unknown"]
Split: TypeAlias = Literal["training", "validation", "holdout"]


class Origin(Frozen):
    """Facts about an episode that its frames do not hold. Whatever is unknown is None."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    purpose: Purpose | None = Field(None, description="Why it was recorded.")
    world: Literal["real", "simulated"] | None = Field(
        None, exclude_if=not_, description="Where it ran. It is real unless this says otherwise."
    )
    name: str | None = Field(None, description="What the line calls it, if not its index.")
    task: str | None = Field(None, description="The instruction that the robot was given.")
    robot: str | None = Field(None, description="The robot that ran it.")
    release: str | None = Field(None, description="The release that ran, such as v3.")
    canary: bool = Field(False, description="Whether chance chose that release, in a canary.")
    unsplit: bool = Field(False, description="Whether it may be several attempts, or part of one.")
    day: date | None = Field(None, description="The day it was recorded.")
    started_at: AwareDatetime | None = Field(None, description="When it began.")
    operator: str | None = Field(None, description="Who drove or supervised.")
    scene: str | None = Field(None, description="The site's name for its starting conditions.")
    clipped_frames: int = Field(0, ge=0, description="Steps in which the robot limited the action.")
    perturbation: tuple[float, ...] = Field(
        (), exclude_if=not_, description="In exploration, the offset on each element of the action."
    )
    exploration_chance: float | None = Field(
        None, gt=0, lt=1, exclude_if=not_, description="If a coin chose whether it would explore."
    )
    conditions: dict[str, str] = Field({}, description="Anything else: product, lighting, shift.")


class VideoRef(NamedTuple):
    """Where an episode's pictures lie in a recording's file, which is never copied."""

    key: str
    first_frame: int
    times: list[float] | None = None
    """When each frame's picture is shown in the file, in seconds. None if they are simply the
    pictures from `first_frame` on. Frames past the end of the list have no picture."""
    depth: dict[str, Any] | None = None
    """For a depth video, the keys of LeRobot's feature that give its scale."""
    stills: str | None = None
    """If the file is no video: its Parquet column, HDF5 dataset or bag topic of single pictures.
    `times` are then their rows or, in a bag, their log times in nanoseconds."""

    def from_frame(self, frame: int) -> "VideoRef":
        """For the part of the episode that starts there."""
        times = None if self.times is None else self.times[frame:]
        return self._replace(first_frame=self.first_frame + frame, times=times)


@dataclass(frozen=True, eq=False)
class Episode:
    """Row t pairs the observation at t with the action chosen from it."""

    index: int
    """Its number within its recording."""
    timestamps: Floats
    """(T,) seconds."""
    observations: dict[str, Floats]
    """Channel to (T, n) float32."""
    action: Floats
    """(T, n) float32. n is 0 for a log that has no commands."""
    takeover: Mask
    """(T,) frames in which a person drove."""
    confidence: Floats | None = None
    """(T,) in 0..1, if the policy's confidence was logged."""
    reported_success: bool | None = None
    """The robot's own signal. It can miss damage, so it never gives a success rate."""
    origin: Origin = field(default_factory=Origin)
    videos: dict[str, VideoRef] = field(default_factory=dict)
    pictures: "dict[str, Pictures | Clip]" = field(default_factory=dict)
    """Camera to frames that are not in a video yet. If they are fewer than T, the last is held."""
    scene_values: dict[str, float] = field(default_factory=dict)
    """In simulation, the truth about what the cell names as its `context`. Never stored."""
    task_changes: dict[int, str] = field(default_factory=dict)
    """If it had several tasks, the first frame of each to its text. The origin names them all."""
    known_as: str | None = None
    """The id that it keeps when a channel is worked out again from its video."""

    def __len__(self) -> int:
        return len(self.action)

    @property
    def tasks(self) -> dict[int, str | None]:
        """The first frame of each task, to its text. A task stated in a sidecar replaces all."""
        if self.task_changes and self.origin.task == _as_one(self.task_changes):
            return dict(self.task_changes)
        return {0: self.origin.task}

    def with_tasks(self, tasks: Mapping[int, str | None]) -> "Episode":
        named = {frame: text for frame, text in tasks.items() if text}
        if not named:
            return self
        origin = self.origin.model_copy(update={"task": _as_one(named)})
        return replace(self, origin=origin, task_changes=named if len(named) > 1 else {})

    def part(self, start: int, stop: int) -> "Episode":
        """Those frames, with their own pictures and tasks."""
        rows = slice(start, stop)
        tasks = {max(frame - start, 0): text for frame, text in self.tasks.items() if frame < stop}
        return replace(
            self,
            timestamps=self.timestamps[rows],
            observations={key: values[rows] for key, values in self.observations.items()},
            action=self.action[rows],
            takeover=self.takeover[rows],
            confidence=None if self.confidence is None else self.confidence[rows],
            videos={camera: ref.from_frame(start) for camera, ref in self.videos.items()},
        ).with_tasks(tasks)

    def observing(self, channels: Collection[str]) -> "Episode":
        """Without its other observations, and with the same id."""
        kept = {key: values for key, values in self.observations.items() if key in channels}
        if len(kept) == len(self.observations):
            return self
        return replace(self, observations=kept, known_as=self.id)

    @cached_property
    def id(self) -> str:
        """Named by content, so the same attempt has one name however it is delivered.

        The prefix keeps a spreadsheet from reading it as a number. `SIGHT` does not count, since
        it can be filled in later.
        """
        if self.known_as:
            return self.known_as
        digest, keys = hashlib.sha256(), sorted(self.observations.keys() - {SIGHT})
        for array in (self.action, *(self.observations[key] for key in keys)):
            digest.update(np.ascontiguousarray(array, np.float32).tobytes())
        return f"ep-{digest.hexdigest()[:14]}"


def _as_one(tasks: Mapping[int, str]) -> str:
    return "; ".join(dict.fromkeys(tasks.values()))
