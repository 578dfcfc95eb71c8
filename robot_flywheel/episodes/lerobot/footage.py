"""Giving a dataset the videos of recorded episodes: one file for each episode and camera."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import av
import numpy as np

from robot_flywheel.episodes.episode import Episode, VideoRef
from robot_flywheel.episodes.lerobot.depth import lossless_clip, sample_distances
from robot_flywheel.episodes.lerobot.stream_copy import Coding, StreamCopier
from robot_flywheel.episodes.lerobot.videos import Footage, sample_pixels, video_key
from robot_flywheel.episodes.video import AS_RECORDED, clip, decode_frames
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_PIXELS, _FEWEST_PIXELS, _MOST_PIXELS = 500_000, 16, 1000
"""For the statistics: from a camera in all, and from each episode."""


class Shot(NamedTuple):
    """What one camera saw of an episode, or of a part of one."""

    ref: VideoRef
    frames: int


def copy_footage(
    source: Store, target: Store, episodes: Iterable[Episode], fps: float
) -> tuple[dict[str, Footage], list[str]]:
    """The cameras that were copied, and why any was not. Every episode has the same cameras."""
    cameras: dict[str, list[Shot]] = {}
    for episode in episodes:
        for camera, ref in episode.videos.items():
            cameras.setdefault(camera, []).append(Shot(ref, len(episode)))
    copied, left_out, advice = {}, [], "Export one kind at a time, with --where."
    for camera, shots in sorted(cameras.items()):
        footage: list[Footage] = []
        try:
            for data, one in own_videos(source, camera, shots, fps, advice, to_share=True):
                target.put(video_key(camera, len(footage)), data)
                footage.append(one)
            copied[camera] = joined(footage)
        except InputError as error:
            stray = f" Delete {target.locate(f'videos/{camera}')}." if footage else ""
            left_out.append(f"{camera} is left out. {error}{stray}")
    return copied, left_out


def own_videos(
    source: Store,
    camera: str,
    shots: Sequence[Shot],
    fps: float,
    advice: str,
    *,
    to_share: bool,
    episodes: int = 0,
) -> Iterator[tuple[bytes, Footage]]:
    """An mp4 for each shot, one at a time, after checking that all are there and alike.

    Each is copied if it can be, and otherwise encoded. A dataset `to_share` has one codec, since
    merging datasets joins their files, and holds no frame of an episode that was not chosen.
    `episodes` is how many the dataset has, if shots are repeated.
    """
    share = _PIXELS // max(episodes, len(shots))
    pixels = min(max(share, _FEWEST_PIXELS), _MOST_PIXELS)
    with StreamCopier(source, fps, may_lead=not to_share) as copier:
        codings = [copier.coding(*shot) for shot in shots]
        sizes = {
            one[2:] if one else _last_size(source, shot)
            for shot, one in zip(shots, codings, strict=True)
        }
        _require_alike(camera, sizes, shots, advice)
        mixed = to_share and len(set(codings)) > 1
        for shot, coding in zip(shots, codings, strict=True):
            if coding and not mixed:
                if not (copied := copier.copy(*shot)):
                    raise InputError(f"{source.locate(shot.ref.key)} is damaged. Copy it again.")
                yield copied.mp4, _described(copied.first, None, coding, copied.lead, pixels)
            else:
                yield _encoded(source, shot, fps, pixels)


def joined(footage: Sequence[Footage]) -> Footage:
    """One description for the videos of a dataset's episodes, each in the file of its number."""
    leads = (place[1] for one in footage for place in one.places or () if place)
    pixels = np.concatenate([one.pixels for one in footage])
    return footage[0]._replace(pixels=pixels, places=list(enumerate(leads)))


def _encoded(source: Store, shot: Shot, fps: float, pixels: int) -> tuple[bytes, Footage]:
    if shot.ref.depth is None:
        data = clip(source, *shot, fps, AS_RECORDED)
    else:
        data = lossless_clip(decode_frames(source, *shot), fps)
    with av.open(io.BytesIO(data), "r") as container:
        frame = next(container.decode(video=0))
        codec = container.streams.video[0].codec_context.name
    coding = Coding(codec, frame.format.name, frame.height, frame.width)
    return data, _described(frame, shot.ref.depth, coding, 0, pixels)


def _described(
    first: av.VideoFrame, depth: dict[str, Any] | None, coding: Coding, lead: int, pixels: int
) -> Footage:
    """A video's first picture is enough to normalise by."""
    if depth is None:
        sample = sample_pixels([np.asarray(first.to_ndarray(format="rgb24"), np.uint8)])
    else:
        sample = sample_distances(first, depth)
    if len(sample) > pixels:  # by chance, since a stride could keep to one column
        sample = np.random.default_rng(0).choice(sample, pixels, replace=False)
    places, sample = [(0, lead)], sample.astype(np.float32)
    return Footage(first.height, first.width, sample, places, depth, coding[:2])


def _last_size(source: Store, shot: Shot) -> tuple[int, int]:
    """Which also shows that the video reaches the shot's end."""
    (frame,) = decode_frames(source, shot.ref.from_frame(shot.frames - 1), 1)
    return frame.height, frame.width


def _require_alike(
    camera: str, sizes: set[tuple[int, int]], shots: Sequence[Shot], advice: str
) -> None:
    if len(sizes) > 1:
        raise InputError(
            f"The videos from {camera} have the sizes {sorted(sizes)}, and LeRobot needs one. "
            + advice
        )
    if len(scales := {json.dumps(one.ref.depth, sort_keys=True) for one in shots}) > 1:
        raise InputError(
            f"The videos from {camera} have {len(scales)} scales of depth, and LeRobot needs one. "
            + advice
        )
