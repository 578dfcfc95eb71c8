"""The weighted mix of real and simulated episodes, as a LeRobot dataset for an outside trainer."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.lerobot.footage import joined, own_video
from robot_flywheel.episodes.lerobot.videos import Footage, video_key
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.video import read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.project.segments import Segment
from robot_flywheel.project.settings import Settings
from robot_flywheel.schema import Frozen
from robot_flywheel.store.base import Store
from robot_flywheel.store.local import LocalStore

MIX = "mix.json"


class Part(Frozen):
    episode: str
    world: Literal["real", "simulated"]
    start: int
    stop: int
    copies: int


class Contents(Frozen):
    """The dataset's episodes, in order: each part's copies follow one another."""

    format_version: int = 1
    cameras: tuple[str, ...]
    parts: tuple[Part, ...]

    def frames(self, world: str) -> int:
        return sum((one.stop - one.start) * one.copies for one in self.parts if one.world == world)


class Mix(NamedTuple):
    contents: Contents
    segments: list[Segment]
    """One for each part."""
    notes: list[str]
    """Sentences on what was left out."""
    real_episodes: int
    """How many there were to draw from."""

    def write(self, folder: Path, source: Store, settings: Settings) -> None:
        target, fps = LocalStore(folder), settings.channels.fps
        cuts, counts = [one.cut() for one in self.segments], [p.copies for p in self.contents.parts]
        footage = {
            camera: _film(source, target, camera, cuts, counts, fps)
            for camera in self.contents.cameras
        }
        target.put(MIX, self.contents.model_dump_json().encode())
        episodes = [cut for cut, count in zip(cuts, counts, strict=True) for _ in range(count)]
        write_lerobot(target, "", settings.channels, episodes, settings.job, footage)


def is_filmed(store: Store, episode: Episode, camera: str) -> bool:
    """Whether the video reaches the episode's last frame. A declared one may be absent."""
    if (ref := episode.videos.get(camera)) is None:
        return False
    try:
        list(read_frames(store, ref.from_frame(len(episode) - 1), 1))
    except InputError:
        return False
    return True


def _film(
    source: Store,
    target: LocalStore,
    camera: str,
    cuts: Sequence[Episode],
    counts: Sequence[int],
    fps: float,
) -> Footage:
    """A segment is encoded once, and its copies are links."""
    footage: list[Footage] = []
    for cut, count in zip(cuts, counts, strict=True):
        index, (data, described) = len(footage), own_video(source, cut, camera, fps)
        target.put(key := video_key(camera, index), data)
        for other in range(index + 1, index + count):
            _link(target.root / key, target.root / video_key(camera, other))
        footage += [described] * count
    advice = "Leave it out of outside.cameras, or choose one kind's episodes with finetune.data."
    return joined(camera, footage, advice)


def _link(file: Path, other: Path) -> None:
    other.parent.mkdir(exist_ok=True)
    try:
        os.link(file, other)
    except OSError:  # not every file system has links
        shutil.copyfile(file, other)
