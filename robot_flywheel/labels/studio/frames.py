"""From the frames of Label Studio's timeline to the episode's.

The timeline runs at the rate that the project's interface sets, or else at 24 frames a second,
whatever the video's own. Only results that track something over time say which it was.
"""

from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

from robot_flywheel.errors import InputError

_DEFAULT_RATE = 24
_CLOSE = 0.02


class Timeline(NamedTuple):
    frames: int
    seconds: float | None


class Lengths(NamedTuple):
    of: Callable[[str], int | None] = lambda episode: None
    """An episode's frames."""
    fps: float | None = None


class FrameScale(NamedTuple):
    factor: float = 1.0
    """The episode's frames to each of the timeline's."""
    warning: str | None = None
    length: int | None = None

    def apply(self, start: int, stop: int) -> tuple[int, int]:
        """A single frame marks a moment, and stays single."""
        if self.factor == 1:
            return start, stop
        first, end = round(start * self.factor), round(stop * self.factor)
        if self.length and end <= self.length + self.factor:
            first, end = min(first, self.length - 1), min(end, self.length)
        return first, first + 1 if stop - start == 1 else max(end, first + 1)


def frame_scales(
    timelines: Mapping[str, Timeline | None], lengths: Lengths, name: str
) -> dict[str, FrameScale]:
    """For each episode. Tasks share an interface, so a factor that holds for some holds for all."""
    found = {e: _scale_of(e, one, lengths, name) for e, one in timelines.items() if one}
    factors = [one.factor for one in found.values() if one.length]
    usual = median(factors) if factors else 1
    if usual == 1 or any(abs(factor / usual - 1) > _CLOSE for factor in factors):
        return found
    warning = (
        f"Each frame of the other tasks' timelines was {usual:.3g} of their episodes'. This one's "
        "ranges are scaled alike."
    )
    unsaid = (episode for episode in timelines if episode not in found)
    return found | {episode: FrameScale(usual, warning, lengths.of(episode)) for episode in unsaid}


def _scale_of(episode: str, timeline: Timeline, lengths: Lengths, name: str) -> FrameScale:
    length, seconds = lengths.of(episode), timeline.seconds
    if not length:
        if seconds and abs(timeline.frames - _DEFAULT_RATE * seconds) <= 1:
            warning = (
                f"The timeline ran at Label Studio's default of {_DEFAULT_RATE} frames a second, "
                "so its frames may not be the episode's. Give --lengths to convert them."
            )
            return FrameScale(1, warning)
        return FrameScale()
    if abs(timeline.frames - length) <= 1:
        return FrameScale(length=length)
    if seconds and lengths.fps and abs(seconds * lengths.fps - length) > 1 + _CLOSE * length:
        raise InputError(
            f"{name}: {episode} was labelled on a video of {seconds:.3g} s, and lasts "
            f"{length / lengths.fps:.3g} s, so its frames cannot be told. Label the batch's own "
            "clip, in clips/."
        )
    warning = (
        f"The timeline had {timeline.frames} frames (framesCount), and the episode has {length}. "
        "Its ranges are scaled to the episode's frames."
    )
    return FrameScale(length / timeline.frames, warning, length)
