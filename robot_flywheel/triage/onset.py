"""Where failures begin, learnt from other failures of the same task.

One failure's first deviation is often late, or missing, as when a can is crushed and nothing moves
differently. Many together show in what situation things go wrong. In simulation this beat the
first deviation alone, a fall in the value model's chance and a stall in its time to success.
"""

from collections.abc import Sequence

import numpy as np

from robot_flywheel.episodes.episode import Episode, Floats, Ints
from robot_flywheel.triage.moment import NormalMotion
from robot_flywheel.value.history import history, observed

FEWEST_MARKS = 10
_TREES, _LEAST_LEAF, _SHARE_OF_COLUMNS, _MOST_ROWS = 24, 8, 0.3, 15_000
_MARK_S, _SMOOTHING_S = 0.15, 0.3
"""Standard deviations: of a mark's error, and of the window in which the best frame is sought."""
_AHEAD_S = 0.2
_LEAD_S = 0.15
"""A deviation shows this long after its cause."""
_OWN_WEIGHT = 0.1
"""Of an episode's own first deviation. It decides where the other failures say little."""


class Onsets:
    def __init__(self, marks: Sequence[tuple[Episode, float]], normal: NormalMotion | None) -> None:
        """`marks` are failures, each with the frame where it began."""
        from sklearn.ensemble import ExtraTreesRegressor  # slow to load

        stride = sum(len(episode) for episode, _ in marks) // _MOST_ROWS + 1
        rows, targets = [], []
        for episode, mark in marks:
            frames = np.arange(round(mark) % stride, len(episode), stride)
            rows.append(_with_hindsight(episode, frames))
            targets.append(_near(episode, mark)[frames])
        self._normal = normal
        self._forest = ExtraTreesRegressor(
            _TREES, min_samples_leaf=_LEAST_LEAF, max_features=_SHARE_OF_COLUMNS, random_state=0
        ).fit(np.vstack(rows), np.concatenate(targets))

    def of(self, episode: Episode) -> int:
        from scipy.ndimage import gaussian_filter1d

        likely = self._forest.predict(_with_hindsight(episode, np.arange(len(episode))))
        if (own := _guess(episode, self._normal)) is not None:
            likely += _OWN_WEIGHT * _near(episode, own)
        width = _frames(episode, _SMOOTHING_S)
        return int(gaussian_filter1d(likely, width, mode="constant").argmax())


def learn_onsets(
    marked: Sequence[tuple[Episode, int]], failures: Sequence[Episode], normal: NormalMotion | None
) -> Onsets | None:
    """From annotators' marks, or with too few from the failures' first deviations, or None."""
    if len(marked) >= FEWEST_MARKS:
        return Onsets(marked, normal)
    if len(failures) < FEWEST_MARKS:
        return None
    guessed = [(one, at) for one in failures if (at := _guess(one, normal)) is not None]
    return Onsets([*marked, *guessed], normal) if len(guessed) >= FEWEST_MARKS else None


def _guess(episode: Episode, normal: NormalMotion | None) -> float | None:
    frame = normal.first_deviation(episode) if normal else None
    return None if frame is None else max(frame - _frames(episode, _LEAD_S), 0)


def _with_hindsight(episode: Episode, frames: Ints) -> Floats:
    seen = np.nan_to_num(observed(episode), posinf=0, neginf=0)
    later = np.minimum(frames + round(_frames(episode, _AHEAD_S)), len(episode) - 1)
    left_s = episode.timestamps[-1] - episode.timestamps[frames, None]
    parts = [history(episode, frames), seen[later] - seen[frames], left_s]
    return np.hstack(parts, dtype=np.float32)


def _near(episode: Episode, frame: float) -> Floats:
    return np.exp(-0.5 * np.square((np.arange(len(episode)) - frame) / _frames(episode, _MARK_S)))


def _frames(episode: Episode, seconds: float) -> float:
    """At least one, and at most all."""
    duration_s = episode.timestamps[-1] - episode.timestamps[0]
    return float(max(seconds * (len(episode) - 1) / max(duration_s, seconds), 1))
