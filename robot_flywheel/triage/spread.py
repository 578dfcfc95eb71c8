"""Choosing a few episodes that cover the kinds present, when nobody has named the kinds."""

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints

_IQR_IN_SIGMAS = 1.349
_ORDINARY_SIGMAS = 2.0


def spread(features: Floats, places: int, rng: np.random.Generator) -> Ints:
    """Up to `places` distinct rows of `features`, (N, F).

    Half go to the most ordinary row and then, in turn, to the row farthest from all those chosen,
    which finds a kind however rare it is. The rest are drawn at random, so common kinds get
    several each.
    """
    if places >= len(features):
        return np.arange(len(features))
    oddity = _oddity(features)
    chosen: list[int] = []
    distance = np.full(len(features), np.inf)
    row = int(np.square(oddity).sum(axis=1).argmin())
    while len(chosen) < (places + 1) // 2 and distance[row] > 0:
        chosen.append(row)
        distance = np.minimum(distance, np.square(oddity - oddity[row]).sum(axis=1))
        row = int(distance.argmax())
    others = np.setdiff1d(np.arange(len(features)), chosen)
    return np.array([*chosen, *rng.choice(others, places - len(chosen), replace=False)], int)


def _oddity(features: Floats) -> Floats:
    """(N, F) signed: how far each value lies outside its column's ordinary range, in any unit.

    Ordinary scatter counts as zero. Otherwise, summed over hundreds of columns, it would drown a
    kind that shows in one. A logarithmic scale keeps one wild column from deciding every pick.
    """
    values = np.where(np.isfinite(features), features, np.nan).astype(np.float64)
    values = values[:, ~np.isnan(values).all(axis=0)]
    if values.size == 0:
        return values
    lower, median, upper = np.nanpercentile(values, [25, 50, 75], axis=0)
    offsets = np.nan_to_num(values - median)
    # A column that is nearly always the same, such as a flag, has no interquartile range.
    sigma = np.where(upper > lower, (upper - lower) / _IQR_IN_SIGMAS, np.abs(offsets).mean(axis=0))
    excess = np.maximum(np.abs(offsets) / np.where(sigma > 0, sigma, 1) - _ORDINARY_SIGMAS, 0)
    return np.sign(offsets) * np.arcsinh(excess)
