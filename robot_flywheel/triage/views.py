"""Visual novelty: how far an episode's image features are from those of other episodes."""

import numpy as np

from robot_flywheel.episodes.episode import SIGHT, Episode, Floats, Ints

_VIEWS = 16
_FEWEST_KNOWN, _MOST_KNOWN = 3, 100
_SHARE_ALIKE = 0.25
"""An image is normal if this share of episodes have a similar one. One other is not enough."""


def views_of(episode: Episode) -> Floats:
    """(V, n) the features of its most varied frames: NaN if unfilmed, and V is 0 with no encoder.

    Each is the farthest from those before, so a picture that lasts one frame is among them.
    """
    if SIGHT not in episode.observations:
        return np.empty((0, 0), np.float32)
    features = episode.observations[SIGHT][:, 1:]
    if not episode.is_sighted:
        return np.full((_VIEWS, features.shape[1]), np.nan, np.float32)
    chosen, distance = [0], np.full(len(features), np.inf)
    while len(chosen) < _VIEWS:
        distance = np.minimum(distance, np.square(features - features[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return features[chosen]


def visual_novelty(views: Floats, rows: Ints, ordinary: Ints) -> Floats:
    """For each of `rows`, the distance of its most unusual view from the others, or NaN."""
    found, known = np.full(len(rows), np.nan), _filmed(views, ordinary)[:_MOST_KNOWN]
    if len(known) >= _FEWEST_KNOWN:
        for place in np.flatnonzero(np.isin(rows, _filmed(views, rows))):
            found[place] = _distances(views[rows[place]], views[known[known != rows[place]]]).max()
    return found


def first_unusual_frame(episode: Episode, views: Floats, others: Ints) -> int:
    """The first frame whose distance is past halfway from the episode's lowest to its highest."""
    known = views[_filmed(views, others)[:_MOST_KNOWN]]
    distances = _distances(episode.observations[SIGHT][:, 1:], known)
    return int(np.argmax(distances >= (distances.min() + distances.max()) / 2))


def _filmed(views: Floats, rows: Ints) -> Ints:
    return rows[np.isfinite(views[rows, :1, :1]).any(axis=(1, 2))]


def _distances(features: Floats, known: Floats) -> Floats:
    """(T,) from (T, n) pictures to the nearest view in a share of (M, V, n) episodes."""
    from scipy.spatial.distance import cdist  # slow to load

    distances = cdist(np.concatenate(known), features)
    nearest = distances.reshape(*known.shape[:2], -1).min(axis=1)
    return np.quantile(nearest, _SHARE_ALIKE, axis=0)
