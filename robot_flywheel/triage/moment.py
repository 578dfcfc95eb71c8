"""The frame in which an episode went wrong."""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats
from robot_flywheel.triage.signals import hesitations
from robot_flywheel.value.history import observed

_MOST_FRAMES = 4000
"""The most reference frames to keep. More are subsampled."""
_BLOCK = 500
_ORDINARY_SHARE = 0.9


class NormalMotion:
    """How normal episodes move: their observations, and the change since the previous frame.

    Two thirds of the episodes give the reference frames. The others show how far a normal episode
    is from those, and in which elements.
    """

    def __init__(self, ordinary: Sequence[Episode]) -> None:
        """Needs two episodes or more."""
        motions = [_thinned(_motion(episode), _MOST_FRAMES) for episode in ordinary]
        overall = np.vstack(motions).var(axis=0)
        # What differs between episodes but not within them is the scene, and marks no moment.
        moving = np.mean([motion.var(axis=0) for motion in motions], axis=0) > overall / 2 + 1e-14
        self._gain = moving / np.sqrt(np.where(moving, overall, 1))
        known = np.vstack([motion for row, motion in enumerate(motions) if row % 3])
        self._known = _thinned(known, _MOST_FRAMES) * self._gain
        self._lengths = np.square(self._known).sum(axis=1)
        residuals = [self._residuals(motion) for motion in motions[::3]]
        self._usual = np.vstack(residuals).std(axis=0) + 1e-3
        self._limit = np.quantile(
            [self._sizes(residual).max() for residual in residuals], _ORDINARY_SHARE
        )

    def first_deviation(self, episode: Episode, or_worst: bool = False) -> int | None:
        """The first frame that deviates more than most normal episodes ever do."""
        sizes = self._sizes(self._residuals(_motion(episode)))
        if sizes.max() < self._limit:
            return int(sizes.argmax()) if or_worst else None
        return int(np.argmax(sizes >= self._limit))

    def _residuals(self, motion: Floats) -> Floats:
        """(T, n) from the nearest known frame to each of these."""
        points = motion * self._gain
        # sklearn's pairwise_distances_argmin takes 1.6 times as long, after a 0.8 s import.
        blocks = np.split(points, range(_BLOCK, len(points), _BLOCK))
        nearest = [(self._lengths - 2 * block @ self._known.T).argmin(axis=1) for block in blocks]
        return points - self._known[np.concatenate(nearest)]

    def _sizes(self, residuals: Floats) -> Floats:
        return np.linalg.norm(residuals / self._usual, axis=1)


def moment(episode: Episode, normal: NormalMotion | None, hesitated: bool) -> int | None:
    """The takeover frame, else the longest pause if it `hesitated`, else its first deviation."""
    if episode.takeover.any() and not episode.takeover.all():
        return int(episode.takeover.argmax())
    if hesitated and (seconds := hesitations(episode)).any():
        # Each still step is counted towards the first step of its pause.
        after_moving = np.where(seconds > 0, 0, np.arange(len(seconds)) + 1)
        return int(np.bincount(np.maximum.accumulate(after_moving), seconds).argmax())
    return normal.first_deviation(episode, or_worst=True) if normal else None


def _motion(episode: Episode) -> Floats:
    frames = observed(episode).astype(np.float64)
    return np.hstack([frames, np.diff(frames, axis=0, prepend=frames[:1])])


def _thinned(frames: Floats, most: int) -> Floats:
    return frames[:: len(frames) // most + 1]
