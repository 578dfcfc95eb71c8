"""Cameras' names, and each one's block of the channel that a frozen encoder fills."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.episodes.episode import SIGHT, Episode, Floats


def short_name(camera: str) -> str:
    """`observation.images.front` in a dataset is `front` to LeRobot's robots."""
    return camera.removeprefix("observation.").removeprefix("images.")


def filmed_blocks(episode: Episode, cameras: Sequence[str]) -> dict[str, Floats]:
    """(T, n) features, without the flag, for each camera whose pictures the encoder saw.

    `cameras` are all that have a block, in order.
    """
    if not cameras or SIGHT not in episode.observations:
        return {}
    blocks = zip(cameras, np.hsplit(episode.observations[SIGHT], len(cameras)), strict=True)
    return {camera: block[:, 1:] for camera, block in blocks if block[:, 0].all()}
