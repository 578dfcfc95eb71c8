"""What an encoder makes of the video of recorded episodes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.episodes.video import first_pictures, read_frames
from robot_flywheel.errors import InputError
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.store.base import Store

_BYTES_AT_ONCE = 8_000_000


class Reencoded(NamedTuple):
    episode: Episode
    """With the cameras' channel as this encoder fills it, and the id that it had before."""
    confidence: Floats | None
    """(T,) the encoder's. None if there is no readable video, and the episode is as it was."""


def reencode(
    image_encoder: ImageEncoder,
    store: Store,
    episodes: Sequence[Episode],
    keep: Collection[str] = (),
) -> list[Reencoded]:
    """A camera's block stays as it is if there is no readable video, or its key is in `keep`."""
    feeds, watched = image_encoder.feeds, [Reencoded(one, None) for one in episodes]
    for place, camera in enumerate(image_encoder.cameras):
        if camera.key in keep:
            continue
        look = _look_once if camera.triggered else _look_throughout
        for row, (features, sure) in look(image_encoder, camera, store, episodes).items():
            episode, before = watched[row]
            blocks = np.hsplit(episode.observations[feeds], len(image_encoder.cameras))
            blocks[place] = image_encoder.channel(features, episode.observations)
            observations = episode.observations | {feeds: np.hstack(blocks)}
            changed = replace(episode, observations=observations, known_as=episode.id)
            watched[row] = Reencoded(changed, sure if before is None else np.minimum(before, sure))
    return watched


def _at_once(camera: Camera) -> int:
    return max(1, _BYTES_AT_ONCE // (3 * camera.height * camera.width))


def _look_once(
    image_encoder: ImageEncoder, camera: Camera, store: Store, episodes: Sequence[Episode]
) -> dict[int, tuple[Floats, Floats]]:
    sights, step = {}, _at_once(camera)
    for start in range(0, len(episodes), step):
        pictures, rows = first_pictures(store, episodes[start : start + step], camera)
        if len(rows):
            for row, features, sure in zip(
                start + rows, *image_encoder.look(pictures), strict=True
            ):
                frames = len(episodes[row])
                sights[int(row)] = np.tile(features, (frames, 1)), np.full(frames, sure)
    return sights


def _look_throughout(
    image_encoder: ImageEncoder, camera: Camera, store: Store, episodes: Sequence[Episode]
) -> dict[int, tuple[Floats, Floats]]:
    sights = {}
    for row, episode in enumerate(episodes):
        if camera.key not in episode.videos:
            continue
        size, parts = (camera.height, camera.width), []
        reel = read_frames(store, episode.videos[camera.key], len(episode), size)
        try:
            while pictures := list(islice(reel, _at_once(camera))):
                parts.append(image_encoder.look(np.stack(pictures)))
        except InputError:
            continue
        features, confidence = map(np.concatenate, zip(*parts, strict=True))
        sights[row] = features, confidence
    return sights
