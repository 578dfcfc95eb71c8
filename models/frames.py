"""Episodes as a table of frames to imitate."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.models.network import HISTORY


class Frames(NamedTuple):
    windows: Floats
    """(N, HISTORY, inputs): what the policy would have seen."""
    actions: Floats
    """(N, actions)."""
    changes: Floats
    """(N, actions): how each action differs from the one before."""
    weights: Floats
    """(N,), all above zero: how often each frame should be drawn."""


def windows_of(episode: Episode, channels: Channels) -> Floats:
    """(T, HISTORY, inputs). Before the episode began, the policy sees its first frame."""
    inputs = np.hstack([episode.observations[key] for key in channels.observations])
    rows = np.arange(len(episode))[:, None] + np.arange(1 - HISTORY, 1)
    return inputs[np.maximum(rows, 0)].astype(np.float32)


def frames_of(weighted: Iterable[tuple[Episode, Floats]], channels: Channels) -> Frames | None:
    """The frames that have any weight, or None if there are none."""
    parts = [
        Frames(
            windows_of(episode, channels)[keep],
            episode.action[keep],
            np.diff(episode.action, axis=0, prepend=episode.action[:1])[keep],
            weights[keep],
        )
        for episode, weights in weighted
        if (keep := weights > 0).any()
    ]
    return joined(parts) if parts else None


def joined(parts: Iterable[Frames]) -> Frames:
    return Frames(*map(np.concatenate, zip(*parts, strict=True)))


def frames_digest(frames: Frames) -> str:
    digest = hashlib.sha256()
    for array in frames:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
