"""What an encoder makes of the video of recorded episodes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.episodes.video import first_pictures, read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.store.base import Store

_BYTES_AT_ONCE = 8_000_000


class Reencoded(NamedTuple):
    episode: Episode
    """With the camera's channel as this encoder fills it, and the id that it had before."""
    confidence: Floats | None
    """(T,) the encoder's. None if there is no readable video, and the episode is as it was."""


def reencode(
    image_encoder: ImageEncoder, store: Store, episodes: Sequence[Episode]
) -> list[Reencoded]:
    camera, watched = image_encoder.camera, [Reencoded(one, None) for one in episodes]
    look = _look_once if camera.triggered else _look_throughout
    for row, (features, confidence) in look(image_encoder, store, episodes).items():
        episode = episodes[row]
        seen = {camera.feeds: image_encoder.channel(features, episode.observations)}
        changed = replace(episode, observations=episode.observations | seen, known_as=episode.id)
        watched[row] = Reencoded(changed, confidence)
    return watched


def _at_once(image_encoder: ImageEncoder) -> int:
    return max(1, _BYTES_AT_ONCE // (3 * image_encoder.camera.height * image_encoder.camera.width))


def _look_once(
    image_encoder: ImageEncoder, store: Store, episodes: Sequence[Episode]
) -> dict[int, tuple[Floats, Floats]]:
    sights, step = {}, _at_once(image_encoder)
    for start in range(0, len(episodes), step):
        pictures, rows = first_pictures(store, episodes[start : start + step], image_encoder.camera)
        if len(rows):
            for row, features, sure in zip(
                start + rows, *image_encoder.look(pictures), strict=True
            ):
                frames = len(episodes[row])
                sights[int(row)] = np.tile(features, (frames, 1)), np.full(frames, sure)
    return sights


def _look_throughout(
    image_encoder: ImageEncoder, store: Store, episodes: Sequence[Episode]
) -> dict[int, tuple[Floats, Floats]]:
    sights, camera = {}, image_encoder.camera
    for row, episode in enumerate(episodes):
        if camera.key not in episode.videos:
            continue
        size, parts = (camera.height, camera.width), []
        reel = read_frames(store, episode.videos[camera.key], len(episode), size)
        try:
            while pictures := list(islice(reel, _at_once(image_encoder))):
                parts.append(image_encoder.look(np.stack(pictures)))
        except InputError:
            continue
        features, confidence = map(np.concatenate, zip(*parts, strict=True))
        sights[row] = features, confidence
    return sights
