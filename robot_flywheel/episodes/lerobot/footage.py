"""Giving a dataset the videos of recorded episodes: one file for each episode and camera."""

import io
import json
from collections.abc import Sequence

import av
import numpy as np

from robot_flywheel.episodes.episode import Episode
from robot_flywheel.episodes.lerobot.depth import lossless_clip, sample_distances
from robot_flywheel.episodes.lerobot.videos import Footage, sample_pixels, video_key
from robot_flywheel.episodes.video import AS_RECORDED, clip, decode_frames
from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store

_MOST_PIXELS = 1000
"""From one episode, for the statistics."""


def copy_footage(
    source: Store, target: Store, episodes: Sequence[Episode], fps: float
) -> tuple[dict[str, Footage], list[str]]:
    """The cameras that were copied, and why any was not.

    LeRobot cannot load a dataset in which a camera lacks an episode, so such a camera is left out.
    """
    copied, left_out = {}, []
    for camera in sorted({camera for episode in episodes for camera in episode.videos}):
        try:
            if lacking := sum(camera not in episode.videos for episode in episodes):
                raise InputError(
                    f"{lacking} of the {len(episodes)} episodes have no video from it."
                )
            clips, footage = zip(
                *(own_video(source, e, camera, fps) for e in episodes), strict=True
            )
            copied[camera] = joined(camera, footage, "Export one kind at a time, with --where.")
        except InputError as error:
            left_out.append(f"{camera} is left out. {error}")
            continue
        for index, data in enumerate(clips):
            target.put(video_key(camera, index), data)
    return copied, left_out


def own_video(source: Store, episode: Episode, camera: str, fps: float) -> tuple[bytes, Footage]:
    """An mp4 with a picture for each frame. Its first picture is enough to normalise by."""
    ref = episode.videos[camera]
    if ref.depth is None:
        data = clip(source, ref, len(episode), fps, AS_RECORDED)
    else:
        data = lossless_clip(decode_frames(source, ref, len(episode)), fps)
    with av.open(io.BytesIO(data), "r") as container:
        frame = next(container.decode(video=0))
        codec = container.streams.video[0].codec_context.name
    if ref.depth is None:
        depth, pixels = (
            None,
            sample_pixels([np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)]),
        )
    else:
        depth = ref.depth | {"video.codec": codec, "video.pix_fmt": frame.format.name}
        pixels = sample_distances(frame, depth)
    kept = pixels[:: len(pixels) // _MOST_PIXELS + 1].astype(np.float32)
    return data, Footage(frame.height, frame.width, kept, depth=depth)


def joined(camera: str, footage: Sequence[Footage], advice: str) -> Footage:
    """One description for the videos of several episodes, which must then be alike."""
    if len(sizes := {(one.height, one.width) for one in footage}) > 1:
        raise InputError(
            f"The videos from {camera} have the sizes {sorted(sizes)}, and LeRobot needs one. "
            + advice
        )
    if len(scales := {json.dumps(one.depth, sort_keys=True) for one in footage}) > 1:
        raise InputError(
            f"The videos from {camera} have {len(scales)} scales of depth, and LeRobot needs one. "
            + advice
        )
    return footage[0]._replace(pixels=np.concatenate([one.pixels for one in footage]))
