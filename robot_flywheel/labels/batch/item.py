"""An episode as a batch presents it to a person."""

from dataclasses import dataclass

from robot_flywheel.episodes.drawing import Drawing
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.labels.label import Label


@dataclass(frozen=True)
class Item:
    episode: str
    recording: str
    """Shown to the site's operators only, like `index` and `scene`: it may name a person."""
    index: int
    """The episode's number within its recording."""
    frames: int
    reason: str
    """Why triage picked it. Annotators read this."""
    scene: str | None
    guess: Label | None = None
    """Answers to pre-fill. None on audit and gold items, where they would bias the measurement."""
    signals: Episode | None = None
    """For plots. Of its origin, only the task is shown."""
    clip: bytes | None = None
    """An mp4 of its cameras side by side, with one picture for each frame."""
    opinions: int = 1
    """How many different people should label it."""
    picture: bytes | None = None
    """A PNG of its first frame. It is the video's size, so its pixels are the label's."""
    points: tuple[str, ...] = ()
    """The keypoints and landmarks to mark on `picture`."""
    hint: int | None = None
    """The frame where it seems to have gone wrong. None wherever `guess` must be."""
    drawing: Drawing | None = None
    """In place of a clip."""
    answers: tuple[Label, ...] = ()
    """The labels that an adjudicator is to judge between."""

    @property
    def task(self) -> str:
        """What the robot was told to do, which its outcome is judged by. It may be empty."""
        return (self.signals.origin.task if self.signals else None) or ""

    @property
    def clip_file(self) -> str | None:
        """Where the clip lies in the batch's folder."""
        return f"clips/{self.episode}.mp4" if self.clip else None

    @property
    def picture_file(self) -> str | None:
        """Where the picture lies in the batch's folder."""
        return f"frames/{self.episode}.png" if self.picture else None
