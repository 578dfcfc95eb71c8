"""What a task's signals normally do, and which of an episode's depart from that."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.labels.batch.signals import signals_of, values_of

_POINTS = 200
_FLOOR = 0.05
"""As a share of a signal's range: the least that normal episodes are taken to vary."""
_NOISE = 0.01
"""As a share of the widest range in a signal's channel and unit: what is too small to matter."""


class NormalSignals:
    """Frame by frame. An episode that has ended holds its last values."""

    def __init__(self, episodes: Sequence[Episode], channels: Channels) -> None:
        self._channels, self._last = channels, max(map(len, episodes)) - 1
        examples = [values_of(one, channels) for one in episodes]
        stack = np.stack([_at(one, np.linspace(0, self._last, _POINTS)) for one in examples])
        self._median = np.median(stack, axis=0)
        apart = np.sqrt(np.square(stack - self._median).mean(axis=1))
        self._usual, self._range = np.median(apart, axis=0), np.ptp(stack, axis=(0, 1))
        kinds = np.array([f"{one.channel} {one.unit}" for one in signals_of(channels)])
        self._usual += _NOISE * (self._range * (kinds[:, None] == kinds)).max(axis=1)
        self.most_typical = int((apart / (self._range + 1e-12)).sum(axis=1).argmin())
        """The position of the episode that is nearest to their median."""

    def ranked(self, episode: Episode) -> list[int]:
        """Every signal's position, those that differ most first."""
        values = values_of(episode, self._channels)
        frames = np.linspace(0, len(values) - 1, _POINTS)
        own, normal = (
            _at(values, frames),
            _at(self._median, frames * (_POINTS - 1) / max(self._last, 1)),
        )
        apart = np.sqrt(np.square(own - normal).mean(axis=0))
        scale = self._usual + _FLOOR * np.maximum(self._range, np.ptp(own, axis=0)) + 1e-12
        return np.argsort(-apart / scale, kind="stable").tolist()


def _at(values: Floats, frames: Floats) -> Floats:
    rows = np.minimum(frames.round().astype(int), len(values) - 1)
    return np.nan_to_num(values[rows], posinf=0, neginf=0)
