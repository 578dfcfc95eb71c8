"""Choosing a few diverse episodes, by farthest-point sampling."""

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints

_IQR_IN_SIGMAS = 1.349
_ORDINARY_SIGMAS = 2.0


def spread(features: Floats, places: int, rng: np.random.Generator) -> Ints:
    """Up to `places` distinct rows of `features`, (N, F).

    Half go to the most ordinary row and then, in turn, to the row farthest from all those chosen,
    which finds a kind however rare it is. Every row is then of the kind of the nearest one chosen.
    The rest are drawn at random, each kind by the square root of its size, so common kinds get
    several each without crowding out the others.
    """
    if places >= len(features):
        return np.arange(len(features))
    outliers = _outlier_features(features)
    chosen: list[int] = []
    distance, kinds = np.full(len(features), np.inf), np.zeros(len(features), int)
    row = int(np.square(outliers).sum(axis=1).argmin())
    while len(chosen) < (places + 1) // 2 and distance[row] > 0:
        chosen.append(row)
        from_row = np.square(outliers - outliers[row]).sum(axis=1)
        kinds[from_row < distance] = row
        distance = np.minimum(distance, from_row)
        row = int(distance.argmax())
    weights = np.bincount(kinds)[kinds] ** -0.5
    weights[chosen] = 0
    drawn = rng.choice(len(features), places - len(chosen), False, weights / weights.sum())
    return np.array([*chosen, *drawn], int)


def _outlier_features(features: Floats) -> Floats:
    """(N, F) signed: how far each value lies outside its column's ordinary range, in any unit.

    Ordinary scatter counts as zero. Otherwise, summed over hundreds of columns, it would drown a
    kind that shows in one. A logarithmic scale keeps one wild column from deciding every pick.
    """
    centre, scale = centre_and_scale(features)
    offsets = np.nan_to_num(features - centre, copy=False, posinf=0, neginf=0)
    excess = np.maximum(np.abs(offsets) / np.where(scale > 0, scale, 1) - _ORDINARY_SIGMAS, 0)
    return np.copysign(np.arcsinh(excess), offsets)


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    """(F,) each column's median and robust standard deviation, or NaN if it has no number."""
    centre, scale = np.full((2, values.shape[1]), np.nan)
    for index, column in enumerate(values.T):
        if len(known := column[np.isfinite(column)].astype(np.float64)):
            lower, centre[index], upper = np.percentile(known, [25, 50, 75])
            # A column that is nearly always the same, such as a flag, has no interquartile range.
            scale[index] = (upper - lower) / _IQR_IN_SIGMAS or np.abs(known - centre[index]).mean()
    return centre, scale
