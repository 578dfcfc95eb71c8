"""What triage keeps of each episode, so that a fleet's frames need never be in memory at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.triage.features import summarise
from robot_flywheel.triage.views import Views, views_of
from robot_flywheel.value.history import observed

_SLOW = 0.25
"""A step hesitates if it is slower than this share of the episode's upper-quartile speed."""


class Signals(NamedTuple):
    """Of N episodes."""

    features: Floats
    """(N, F) from `summarise`."""
    hesitation_s: Floats
    """(N,) the time spent nearly still."""
    confidence: Floats
    """(N,) the policy's lowest, in 0..1, or NaN where it is not known."""
    surprise: Floats
    """(N,) a world model's worst error, as a multiple of the usual change in a frame, or NaN."""
    views: Views
    """(N,) from `views_of`."""

    @property
    def duration_s(self) -> Floats:
        return self.features[:, -1]

    @property
    def summaries(self) -> Floats:
        """(N, F + 1) float32 and finite: what every episode has, whoever logged it."""
        rows = np.hstack([self.features, self.hesitation_s[:, None]], dtype=np.float32)
        return np.nan_to_num(rows, posinf=0, neginf=0)


def measure(episodes: Iterable[Episode], cameras: Sequence[str] = ()) -> Signals:
    """`cameras` are those that a frozen encoder watched: `Channels.sighted`."""
    features, hesitation_s, confidence, views = [], [], [], []
    for episode in episodes:
        features.append(summarise(episode))
        views.append(views_of(episode, cameras))
        hesitation_s.append(hesitations(episode).sum())
        confidence.append(np.nan if episode.confidence is None else episode.confidence.min())
    unknown = np.full(len(features), np.nan)
    return Signals(
        np.array(features),
        np.array(hesitation_s),
        np.array(confidence, float),
        unknown,
        np.array(views),
    )


def hesitations(episode: Episode) -> Floats:
    """(T - 1,) the seconds from each frame to the next if little moved in them, and else 0.

    Speed is in each element's own standard deviations, so units do not matter. Elements count by
    how smooth they are: one that holds only noise would always seem to be moving.
    """
    seconds = np.diff(episode.timestamps)
    if len(seconds) == 0:
        return seconds
    frames = observed(episode).astype(np.float64)
    variance = frames.var(axis=0)
    steps = np.square(np.diff(frames, axis=0)) / np.where(variance > 0, variance, np.inf)
    autocorrelation = np.clip(1 - steps.mean(axis=0) / 2, 0, 1)
    speed = np.sqrt(steps @ autocorrelation**4) / np.where(seconds > 0, seconds, np.inf)
    return np.where(speed <= _SLOW * np.sort(speed)[3 * len(speed) // 4], seconds, 0)
