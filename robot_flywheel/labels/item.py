"""An episode as a batch presents it to a person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Item:
    episode: str
    recording: str
    index: int
    """The episode's number within its recording."""
    frames: int
    reason: str
    """Why triage picked it."""
    scene: str | None
    video: str | None
    """A URL, or the path of a file."""
    start_s: float = 0
    """Where the episode begins in a video that holds several."""

    def time_fragment(self, fps: float) -> str:
        """What to add to the video's address so that a browser starts at this episode."""
        if not self.start_s:
            return ""
        return f"#t={round(self.start_s, 3)},{round(self.start_s + self.frames / fps, 3)}"
