"""One person's judgement of one episode."""

from typing import Literal, NamedTuple, TypeAlias

from pydantic import Field

from robot_flywheel.episodes.episode import Outcome
from robot_flywheel.schema import Frozen

Track: TypeAlias = Literal["phase", "event", "gripper"]

NEW_FAILURE_MODE = "new failure mode"
"""What an annotator writes when no mode in the taxonomy fits."""
UNNAMED = "unnamed"
"""The annotator of a row that gives no name."""


class Segment(NamedTuple):
    """Frames `start` to `stop`: 0-based and half-open."""

    track: Track
    label: str
    start: int
    stop: int


class Keypoint(NamedTuple):
    """In the video's pixels: x to the right and y down, from 0 at the first pixel's centre."""

    name: str
    x: float
    y: float


class Label(Frozen):
    episode: str = Field(description="The episode's id.")
    annotator: str = Field(description="Who judged it.")
    batch: str | None = Field(default=None, description="The batch that asked for it, if any.")
    taxonomy_version: int = Field(description="The taxonomy that it was checked against.")
    outcome: Outcome = Field(description="How the attempt ended.")
    failure_mode: str | None = Field(default=None, description="What went wrong.")
    onset: int | None = Field(
        default=None, ge=0, description="The frame where it went wrong, counting from 0."
    )
    exclude: bool = Field(default=False, description="Whether it is unfit to learn from.")
    segments: tuple[Segment, ...] = Field(default=(), description="In order of start.")
    material: str | None = Field(default=None, description="What the object is made of.")
    lighting: str | None = Field(default=None, description="How the scene is lit.")
    keypoints: tuple[Keypoint, ...] = Field(
        default=(), description="Keypoints and landmarks on the first frame, in order of name."
    )
    note: str = Field(default="", description="Anything else, in the annotator's words.")

    @property
    def judgement(self) -> tuple[str, str]:
        """The episode and the annotator, of which a ledger counts only the latest label."""
        return self.episode, self.annotator.casefold()
