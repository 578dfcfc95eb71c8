"""Visual novelty: how far an episode's image features are from those of other episodes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robot_flywheel.episodes.episode import SIGHT, Episode, Floats, Ints
from robot_flywheel.episodes.sight import filmed_blocks
from robot_flywheel.triage.spread import centre_and_scale

Views: TypeAlias = NDArray[Any]
"""A record array, with a field for each camera: (V, n) features of an episode's most varied
frames, or NaN if that camera did not film it."""

_VIEWS = 16
_MIN_SCALE = 0.1
"""A share of the usual distance between pictures."""
_FEWEST_KNOWN, _MOST_KNOWN = 3, 100
_SHARE_ALIKE = 0.25
"""An image is normal if this share of episodes have a similar one. One other is not enough."""


def views_of(episode: Episode, cameras: Sequence[str]) -> Views:
    """One episode's. `cameras` are those that have a block in `SIGHT`, in order."""
    width = episode.observations[SIGHT].shape[1] // len(cameras) - 1 if cameras else 0
    views = np.empty((), [(camera, np.float32, (_VIEWS, width)) for camera in cameras])
    filmed = filmed_blocks(episode, cameras)
    for camera in cameras:
        views[camera] = _most_varied(filmed[camera]) if camera in filmed else np.nan
    return views


def cameras_of(views: Views) -> tuple[str, ...]:
    return views.dtype.names or ()


def unfilmed_by(views: Views, row: int) -> list[str]:
    return [one for one in cameras_of(views) if not len(_filmed(views[one], np.array([row])))]


def visual_novelty(views: Views, rows: Ints, ordinary: Ints) -> Floats:
    """(rows, cameras) how far each one's most unusual view lies above the ordinary, in sigmas.

    Each camera has its own scale, so that a still one is not drowned by one on the wrist. It is
    NaN where an episode has no video from that camera, or too few others have.
    """
    found = np.full((len(rows), len(cameras_of(views))), np.nan)
    for column, camera in enumerate(cameras_of(views)):
        own = views[camera]
        if len(known := _filmed(own, ordinary)[:_MOST_KNOWN]) < _FEWEST_KNOWN:
            continue
        for place in np.flatnonzero(np.isin(rows, _filmed(own, rows))):
            row = rows[place]
            found[place, column] = _distances(own[row], own[known[known != row]]).max()
    centre, scale = centre_and_scale(found[np.isin(rows, ordinary)])
    return (found - centre) / np.maximum(scale, np.maximum(_MIN_SCALE * centre, 1e-9))


def first_unusual_frame(episode: Episode, views: Views, camera: str, others: Ints) -> int:
    """The first frame whose distance is past halfway from the episode's lowest to its highest."""
    known = views[camera][_filmed(views[camera], others)[:_MOST_KNOWN]]
    distances = _distances(filmed_blocks(episode, cameras_of(views))[camera], known)
    return int(np.argmax(distances >= (distances.min() + distances.max()) / 2))


def _most_varied(features: Floats) -> Floats:
    """Each is the farthest from those before, so a picture that lasts one frame is among them."""
    chosen, distance = [0], np.full(len(features), np.inf)
    while len(chosen) < _VIEWS:
        distance = np.minimum(distance, np.square(features - features[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return features[chosen]


def _filmed(own: Floats, rows: Ints) -> Ints:
    return rows[np.isfinite(own[rows, 0, 0])]


def _distances(features: Floats, known: Floats) -> Floats:
    """(T,) from (T, n) pictures to the nearest view in a share of (M, V, n) episodes."""
    from scipy.spatial.distance import cdist  # slow to load

    distances = cdist(np.concatenate(known), features)
    nearest = distances.reshape(*known.shape[:2], -1).min(axis=1)
    return np.quantile(nearest, _SHARE_ALIKE, axis=0)
