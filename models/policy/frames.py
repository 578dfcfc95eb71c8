"""Episodes as a table of frames to imitate."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.models.policy.network import HISTORY


class Frames(NamedTuple):
    windows: Floats
    """(N, HISTORY, inputs): what the policy would have seen. Any traces come first."""
    actions: Floats
    """(N, actions)."""
    changes: Floats
    """(N, actions): how each action differs from the one before."""
    weights: Floats
    """(N,), all above zero: how often each frame should be drawn."""
    scene_values: Mapping[str, Floats] = {}
    """(N,) each, for a context-aware policy to infer. NaN where it is not known."""


def inputs_of(episode: Episode, channels: Channels) -> Floats:
    return np.hstack([episode.observations[key] for key in channels.observations])


def windows_of(episode: Episode, channels: Channels, context: bool = False) -> Floats:
    """(T, HISTORY, inputs). Before the episode began, the policy sees its first frame."""
    inputs = inputs_of(episode, channels)
    rows = np.arange(len(episode))[:, None] + np.arange(1 - HISTORY, 1)
    windows = inputs[np.maximum(rows, 0)]
    if context:
        from robot_flywheel.experimental.context_policy import traces_of

        windows = np.hstack([traces_of(inputs), windows])
    return windows.astype(np.float32)


def frames_of(
    weighted: Iterable[tuple[Episode, Floats]], channels: Channels, context: bool = False
) -> Frames | None:
    """The frames that have any weight, or None if there are none.

    With `context`, they have what a context-aware policy needs too.
    """
    parts = [
        Frames(
            windows_of(episode, channels, context)[keep],
            episode.action[keep],
            np.diff(episode.action, axis=0, prepend=episode.action[:1])[keep],
            weights[keep],
            {k: np.full(keep.sum(), value) for k, value in episode.scene_values.items() if context},
        )
        for episode, weights in weighted
        if (keep := weights > 0).any()
    ]
    return joined(parts) if parts else None


def joined(parts: Iterable[Frames]) -> Frames:
    *arrays, weights, known = zip(*parts, strict=True)
    values = {
        name: np.concatenate(
            [one.get(name, np.nan * each) for one, each in zip(known, weights, strict=True)]
        )
        for name in dict.fromkeys(name for one in known for name in one)
    }
    windows, actions, changes = map(np.concatenate, arrays)
    return Frames(windows, actions, changes, np.concatenate(weights), values)


def frames_digest(frames: Frames) -> str:
    digest = hashlib.sha256()
    for array in (*frames[:-1], *frames.scene_values.values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def all_frames(episodes: Sequence[Episode], settings: Settings) -> Frames:
    """Of one episode or more, each frame weighing the same."""
    frames = frames_of(
        ((one, np.ones(len(one))) for one in episodes), settings.channels, settings.pretrain.context
    )
    assert frames
    return frames
