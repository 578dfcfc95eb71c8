"""The weighted mix of real and simulated episodes, as a LeRobot dataset for an external trainer."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, repeat
from pathlib import Path
from typing import Literal, NamedTuple

from robot_flywheel.config.external import ExternalSettings
from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.clip import Clip
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.lerobot.footage import Shot, joined, own_videos
from robot_flywheel.episodes.lerobot.videos import Footage, video_key
from robot_flywheel.episodes.lerobot.write import Streamed, write_lerobot
from robot_flywheel.schema import Frozen
from robot_flywheel.store.base import Store
from robot_flywheel.store.local import LocalStore
from robot_flywheel.training_set.build import TrainingSet
from robot_flywheel.training_set.segments import Segment, copies, layers

MIX = "mix.json"


class Part(Frozen):
    episode: str
    world: Literal["real", "simulated"]
    start: int
    stop: int
    copies: int

    @property
    def frames(self) -> int:
        return (self.stop - self.start) * self.copies


class Contents(Frozen):
    """The dataset's episodes, in order: each part's copies follow one another."""

    format_version: int = 1
    cameras: tuple[str, ...]
    parts: tuple[Part, ...]

    def frames(self, world: str) -> int:
        return sum(one.frames for one in self.parts if one.world == world)


class Mix(NamedTuple):
    contents: Contents
    segments: list[Segment]
    """One for each part."""

    def write(self, folder: Path, source: Store, settings: Settings) -> None:
        target, fps = LocalStore(folder), settings.channels.fps
        counts = [part.copies for part in self.contents.parts]
        footage = {
            camera: _film(source, target, camera, self.segments, counts, fps)
            for camera in self.contents.cameras
        }
        target.put(MIX, self.contents.model_dump_json().encode())
        write_lerobot(target, "", settings.channels, Streamed(self._copies), settings.job, footage)

    def _copies(self) -> Iterator[Episode]:
        for segment, part in zip(self.segments, self.contents.parts, strict=True):
            yield from repeat(segment.cut(), part.copies)


def mix_of(
    training_set: TrainingSet, settings: Settings, outside: ExternalSettings, seed: int
) -> Mix:
    """Weights become repeats, since a LeRobot dataset has no others."""
    # A published method is its weights, and a lengthened segment would change them.
    shortest = round(outside.shortest_segment_s * settings.channels.fps)
    shortest *= settings.finetune.weighting == "labels"
    real = [
        part for one in training_set.real for part in layers(one.episode, one.weights, shortest)
    ]
    simulated = _simulated(training_set, shortest) if training_set.real_fraction < 1 else []
    counts = copies(real, simulated, training_set.real_fraction, outside.max_frames, seed)
    parts, segments = [], []
    for world, side, numbers in zip(("real", "simulated"), (real, simulated), counts, strict=True):
        for one, number in zip(side, numbers.tolist(), strict=True):
            if number:
                span = {"start": one.start, "stop": one.stop, "copies": number}
                parts.append(Part(episode=one.episode.id, world=world, **span))
                segments.append(one)
    return Mix(Contents(cameras=training_set.cameras, parts=parts), segments)


def _simulated(training_set: TrainingSet, shortest: int) -> list[Segment]:
    """Weighted so that each simulator has its share."""
    share = training_set.calibrated_share if training_set.calibrated else 0
    shares = ((training_set.simulated, 1 - share), (training_set.calibrated, share))
    weights = [
        (part, its / sum(float(one.weights.sum()) for one in part))
        for part, its in shares
        if its and part
    ]
    heaviest = max((weight for _, weight in weights), default=1)
    return [
        segment
        for part, weight in weights
        for one in part
        for segment in layers(one.episode, one.weights * (weight / heaviest), shortest)
    ]


def _film(
    source: Store,
    target: LocalStore,
    camera: str,
    segments: Sequence[Segment],
    counts: Sequence[int],
    fps: float,
) -> Footage:
    """A segment is written once, and its copies are links."""
    advice = "Leave it out of outside.cameras, or choose one kind's episodes with finetune.data."
    videos = chain.from_iterable(
        own_videos(
            source if is_stored else Clip.store(),
            camera,
            [_shot(one, camera) for one in run],
            fps,
            advice,
            to_share=False,
            episodes=sum(counts),
        )
        for is_stored, run in groupby(segments, lambda one: camera in one.episode.videos)
    )
    footage: list[Footage] = []
    for (data, described), count in zip(videos, counts, strict=True):
        target.put(key := video_key(camera, index := len(footage)), data)
        for other in range(index + 1, index + count):
            _link(target.root / key, target.root / video_key(camera, other))
        footage += [described] * count
    return joined(footage)


def _shot(segment: Segment, camera: str) -> Shot:
    """A simulator's video is a clip, which the store does not have."""
    clip = segment.episode.pictures.get(camera)
    ref = clip.ref if isinstance(clip, Clip) else segment.episode.videos[camera]
    return Shot(ref.from_frame(segment.start), segment.frames)


def _link(file: Path, other: Path) -> None:
    other.parent.mkdir(exist_ok=True)
    try:
        os.link(file, other)
    except OSError:  # not every file system has links
        shutil.copyfile(file, other)
