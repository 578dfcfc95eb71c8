"""What a recording holds, counted while its episodes are read once."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_MOST_TASKS = 12


@dataclass
class Survey:
    episodes: int = 0
    frames: int = 0
    cameras: Counter[str] = field(default_factory=Counter)
    """The episodes that name a video from each camera."""
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The height and width of each camera that has a readable picture."""
    tasks: Counter[str | None] = field(default_factory=Counter)
    flags: Counter[bool | None] = field(default_factory=Counter)
    """Episodes by the robot's own success flag."""
    releases: Counter[str | None] = field(default_factory=Counter)
    takeovers: int = 0
    taken_over: int = 0
    """The episodes in which a person drove."""
    takeover_frames: int = 0
    has_confidence: bool = False

    def add(self, store: Store, episode: Episode) -> None:
        self.episodes += 1
        self.frames += len(episode)
        self.cameras.update(episode.videos.keys())
        for camera in episode.videos.keys() - self.sizes.keys():
            with suppress(InputError):  # the recording's findings name a video that is missing
                (picture,) = read_frames(store, episode.videos[camera], 1)
                self.sizes[camera] = picture.shape[0], picture.shape[1]
        self.tasks[episode.origin.task] += 1
        self.flags[episode.reported_success] += 1
        self.releases[episode.origin.release] += 1
        self.takeovers += int((np.diff(episode.takeover.astype(int), prepend=0) > 0).sum())
        self.taken_over += bool(episode.takeover.any())
        self.takeover_frames += int(episode.takeover.sum())
        self.has_confidence |= episode.confidence is not None

    def __add__(self, other: "Survey") -> "Survey":
        counts = vars(self).keys() - {"sizes", "has_confidence"}
        return Survey(
            sizes=other.sizes | self.sizes,
            has_confidence=self.has_confidence or other.has_confidence,
            **{name: getattr(self, name) + getattr(other, name) for name in counts},
        )

    def describe(self) -> list[str]:
        """Lines for a person."""
        lines = ["Cameras" if self.cameras else "Cameras: none"]
        for camera, count in sorted(self.cameras.items()):
            size = self.sizes.get(camera)
            found = f"{size[1]}x{size[0]}, in {_episodes(count)}" if size else "no readable video"
            lines.append(f"  {camera}: {found}")
        tasks = self.tasks.most_common(_MOST_TASKS) if any(self.tasks) else []
        lines.append("Tasks" if tasks else "Tasks: not stated")
        lines += [f"  {task or 'not stated'}: {_episodes(count)}" for task, count in tasks]
        if (more := len(self.tasks) - _MOST_TASKS) > 0:
            lines.append(f"  and {more:,} more")
        if flagged := self.flags[True] + self.flags[False]:
            rest = f", and {self.flags[None]:,} have no flag" * bool(self.flags[None])
            lines.append(f"Successes: {self.flags[True]:,} of {flagged:,} by its own flag{rest}")
        else:
            lines.append("Successes: not recorded")
        if not self.takeovers:
            return [*lines, "Takeovers: none recorded"]
        share = f"{self.takeover_frames / self.frames:.0%} of the frames"
        return [*lines, f"Takeovers: {self.takeovers:,} in {_episodes(self.taken_over)}, {share}"]

    def plain(self) -> dict[str, object]:
        """The same, for JSON."""
        return {
            "cameras": {
                camera: dict(zip(("height", "width"), size, strict=True)) | {"episodes": count}
                for camera, count in sorted(self.cameras.items())
                for size in [self.sizes.get(camera, (None, None))]
            },
            "tasks": {task: count for task, count in self.tasks.most_common() if task},
            "successes": {
                "success": self.flags[True],
                "failure": self.flags[False],
                "unknown": self.flags[None],
            },
            "takeovers": {
                "count": self.takeovers,
                "episodes": self.taken_over,
                "frames": self.takeover_frames,
            },
        }


def _episodes(count: int) -> str:
    return "1 episode" if count == 1 else f"{count:,} episodes"
