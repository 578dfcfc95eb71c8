"""Observation bias, from where people aim.

A policy steers by what it is shown, so its episodes look unbiased. A person steers by the true
scene. An episode's bias is the shift of its observations under which the simulator's expert would
have acted as the person did. Where objects are put does not enter into that.
"""

import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from robot_flywheel.calibration.distortion.estimates import (
    Finding,
    Frames,
    Values,
    centre,
    clear_of,
    end_of,
    misfit,
    standard_error,
    values_of,
)
from robot_flywheel.calibration.record import End
from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.sim.distortion import BIAS, RegionalBias, bias_at

FEWEST = 8
"""Episodes in which a person drove."""
_MODELS, _COMPONENTS, _MOST_FRAMES = 4, 12, 3000
_STEPS, _SCALE, _MEMORY, _PRIOR = 10, 0.25, 10, 2.0
"""In standard deviations. A person's error lasts `_MEMORY` frames, so those count as one."""
_TRIED, _TRIALS, _RECOVERED, _LEAKED = 0.3, 24, 0.55, 0.2
"""The expert's own episodes are shifted by so many deviations, so many times for each model. An
element can be measured if this share of its shift is found, with no more than this of another's."""
_LEAST = 0.03
"""Of an element's spread."""
_SAME_REGION = 0.1
"""The share of episodes that two limits may sort differently."""
_FOLDS, _SHUFFLES, _FALSE_REGION, _SMALLEST_REGION = 4, 400, 0.01, 3


class Driven(NamedTuple):
    first: Floats
    """The episode's first observation, whoever drove then."""
    frames: Frames


class _Mixture:
    """Gaussian mixture regression of actions on observations."""

    def __init__(self, episodes: Sequence[Frames], seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning  # it takes a second to load
        from sklearn.mixture import GaussianMixture

        both, n = np.vstack([np.hstack(one) for one in episodes]), episodes[0].seen.shape[1]
        both = both[:: len(both) // _MOST_FRAMES + 1]
        count = min(_COMPONENTS, len(both) // (4 * both.shape[1]) + 1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = GaussianMixture(count, reg_covar=1e-3, max_iter=30, random_state=seed).fit(both)
        self._centres, self._actions = fit.means_[:, None, :n], fit.means_[:, None, n:]
        self._precisions = np.linalg.inv(fit.covariances_[:, :n, :n])
        self._slopes = self._precisions @ fit.covariances_[:, :n, n:]
        self._logs = np.log(fit.weights_) + np.linalg.slogdet(self._precisions)[1] / 2

    def shifts(self, episodes: Sequence[Frames], free: Ints) -> Floats:
        """(episodes, free): by Gauss-Newton with Cauchy errors, each drawn to their median."""
        seen, action = (np.vstack(each) for each in zip(*episodes, strict=True))
        lengths = [len(one.seen) for one in episodes]
        starts, shift = np.cumsum([0, *lengths[:-1]]), np.zeros((len(episodes), len(free)))
        for _ in range(_STEPS):
            true = seen.copy()
            true[:, free] -= np.repeat(shift, lengths, axis=0)
            expected, slopes = self._predict(true, free)
            left = expected - action
            weighted = slopes / (_MEMORY * (_SCALE**2 + np.square(left)))[:, None]
            precision = np.add.reduceat(weighted @ slopes.transpose(0, 2, 1), starts)
            pull = np.add.reduceat(weighted @ left[..., None], starts)
            pull += _PRIOR * (np.median(shift, axis=0) - shift)[..., None]
            shift += np.linalg.solve(precision + _PRIOR * np.eye(len(free)), pull)[..., 0]
        return shift

    def _predict(self, seen: Floats, free: Ints) -> tuple[Floats, Floats]:
        """(T, actions), and its slopes along the free elements: (T, free, actions)."""
        away = seen - self._centres
        pull = away @ self._precisions
        shares = softmax(self._logs[:, None] - (pull * away).sum(axis=2) / 2, axis=0)
        each = self._actions + away @ self._slopes
        action = np.einsum("kt,kta->ta", shares, each)
        switching = (shares[..., None] * pull[..., free]).transpose(1, 2, 0)
        slopes = np.tensordot(shares.T, self._slopes[:, free], 1)
        return action, slopes - switching @ (each - action).transpose(1, 0, 2)


class ExpertModel:
    """What the simulator's expert does. Each model sees other episodes, which shows their doubt."""

    def __init__(self, episodes: Sequence[Frames]) -> None:
        seen, action = (np.vstack(each) for each in zip(*episodes, strict=True))
        self.firsts = np.array([one.seen[0] for one in episodes])
        self.length = int(np.median([len(one.seen) for one in episodes]))
        self._mean, self._usual = seen.mean(axis=0), action.mean(axis=0)
        # An element that hardly moves in simulation may well be noisy at the site.
        self.spread = seen.std(axis=0) + 0.05 * np.median(seen.std(axis=0)[np.ptp(seen, 0) > 0])
        self._reach = action.std(axis=0) + 1e-9
        self._episodes = scaled = list(map(self._scaled, episodes))
        self._models = [
            _Mixture([one for at, one in enumerate(scaled) if at % _MODELS != seed], seed)
            for seed in range(_MODELS)
        ]

    def shifts(self, driven: Sequence[Driven], free: Ints) -> Floats:
        """(models, episodes, free)."""
        scaled = [self._scaled(one.frames.cut(self.length)) for one in driven]
        return np.array([one.shifts(scaled, free) for one in self._models]) * self.spread[free]

    def measurable(self, free: Ints) -> Mask:
        """Found by shifting the episodes that each model has not seen."""
        rng, given, found = np.random.default_rng(0), [], []
        for number, model in enumerate(self._models):
            held, shifts = (
                cycle(self._episodes[number::_MODELS]),
                np.zeros((_TRIALS, len(self._mean))),
            )
            shifts[:, free] = rng.choice([-_TRIED, _TRIED], (_TRIALS, len(free)))
            shifts[1::2] = -shifts[::2]
            moved = [
                Frames(one.seen + shift, one.action).cut(self.length)
                for shift, one in zip(shifts, held, strict=False)
            ]
            given.append(shifts[:, free])
            found.append(model.shifts(moved, free).clip(-2 * _TRIED, 2 * _TRIED))
        shares = np.linalg.lstsq(np.vstack(given), np.vstack(found))[0]
        leaked = np.abs(shares - np.diag(np.diag(shares))).max(axis=0)
        return (np.diag(shares) > _RECOVERED) & (leaked < _LEAKED)

    def _scaled(self, frames: Frames) -> Frames:
        action = (frames.action - self._usual) / self._reach
        return Frames((frames.seen - self._mean) / self.spread, action)


def fit_aim(
    expert: ExpertModel, driven: Sequence[Driven], firsts: Floats, varied: Mask, before: Values
) -> Finding:
    """`firsts` are a fair sample of the site's first observations."""
    free = np.flatnonzero(varied)
    known = expert.measurable(free)
    suspects = free[~known]
    # If people show only that hand and goal are seen apart, the one that starts elsewhere is off.
    moved = _middle(firsts) - _middle(expert.firsts)
    doubt = np.hypot(standard_error(_middle, firsts), standard_error(_middle, expert.firsts))
    if len(shifted := suspects[abs(moved[suspects]) > 3 * doubt[suspects]]):
        free = np.union1d(free[known], shifted)
        known = expert.measurable(free)
    if not known.any():
        return Finding({})
    shifts = expert.shifts(driven, free)
    unexplained = abs(np.median(shifts, axis=(0, 1)) - moved[free]) > 3 * doubt[free]
    if not (known := known & ~(np.isin(free, suspects) & unexplained)).any():
        return Finding({})
    free, shifts, starts = free[known], shifts[..., known], np.array([one.first for one in driven])
    least, each = _LEAST * expert.spread[free], np.median(shifts, axis=0)
    region = _region(starts[:, free], each, _SHUFFLES)
    named = {name: RegionalBias.named(name) for name in before}
    earlier = {name: one for name, one in named.items() if one and one.element in free}
    for one in earlier.values():  # a region that has hardly moved keeps its name
        if region and one.where == free[region[0]]:
            true = starts[:, one.where] - each[:, region[0]]
            if np.mean((true > one.limit) != (true > region[1])) < _SAME_REGION:
                region = region[0], one.limit
    gone = End(value=0, interval=(0, 0), determined=True)
    ends = dict.fromkeys(earlier, gone) | _ends(starts, shifts, free, region, least)

    old = {name: value for name, value in before.items() if name in ends}
    if not any([*old.values(), *values_of(ends).values()]):
        return Finding(ends)
    left = np.zeros((2, *each.shape))
    for fold in range(_FOLDS):
        held = np.arange(len(driven)) % _FOLDS == fold
        split = region and _region(starts[~held][:, free], each[~held], 0)
        new = values_of(_ends(starts[~held], shifts[:, ~held], free, split, least))
        for row in np.flatnonzero(held):
            true = starts[row].copy()
            true[free] -= each[row]
            left[:, row] = [each[row] - bias_at(one, true)[free] for one in (old, new)]
    moving = (left[0] != left[1]).any(axis=0)
    scaled = (left / (each.std(axis=0) + least))[..., moving]
    return Finding(ends, (misfit(scaled[0]), misfit(scaled[1])))


def _middle(firsts: Floats) -> Floats:
    """Starts are mostly spread evenly, and then their ends say more than their mean."""
    return np.quantile(firsts, (0.05, 0.95), axis=0).mean(axis=0)


def _region(starts: Floats, shifts: Floats, shuffles: int) -> tuple[int, float] | None:
    """The column of true first observations, and the limit, that best part the episodes' shifts.

    None unless it beats nearly every shuffle of the shifts among the episodes.
    """
    count, rng = len(starts), np.random.default_rng(0)
    sizes = np.arange(_SMALLEST_REGION, count - _SMALLEST_REGION + 1)
    away = shifts - np.median(shifts, axis=0)
    scale = 1.48 * np.median(np.abs(away), axis=0) + 1e-12
    scores = np.clip(away / scale, -3, 3)
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-12)

    def best(rows: Ints) -> tuple[float, int, float]:
        true = starts - shifts[rows]
        sums = scores[rows][true.argsort(axis=0)].cumsum(axis=0)[sizes - 1]
        parted = np.square(sums).max(axis=2) / (sizes * (count - sizes))[:, None]
        row, column = np.unravel_index(parted.argmax(), parted.shape)
        return parted.max(), int(column), np.sort(true[:, column])[sizes[row] - 1 :][:2].mean()

    score, column, limit = best(np.arange(count))
    beaten = sum(best(rng.permutation(count))[0] >= score for _ in range(shuffles))
    return (column, limit) if beaten <= _FALSE_REGION * shuffles else None


def _ends(
    starts: Floats, shifts: Floats, free: Ints, region: tuple[int, float] | None, least: Floats
) -> dict[str, End]:
    each, ends = np.median(shifts, axis=0), {}
    inside, above = np.zeros(len(each), bool), True
    if region:
        inside = starts[:, free[region[0]]] - each[:, region[0]] > region[1]
        above = bool(inside.mean() < 0.5)
        inside = inside == above
    for column, element in enumerate(free.tolist()):
        mine, usual = shifts[..., column], np.ones(len(each), bool)
        if region and inside.sum() > 1:
            more = float(centre(each[inside, column]) - centre(each[~inside, column]))
            pooled = np.std(each[:, column] - more * inside, ddof=2)
            of_models = (centre(mine[:, inside].T) - centre(mine[:, ~inside].T)).std(ddof=1)
            error = np.hypot(pooled * np.sqrt(1 / inside.sum() + 1 / (~inside).sum()), of_models)
            if abs(more) > max(clear_of(error, len(each)), least[column]):
                name = RegionalBias(element, int(free[region[0]]), above, region[1]).name
                ends[name], usual = end_of(more, error, len(each), 0, 0), ~inside
        bias, of_people = centre(each[usual, column]), standard_error(centre, each[usual, column])
        error = np.hypot(of_people, centre(mine[:, usual].T).std(ddof=1))
        # A sensor that is wrong in one region is not given the benefit of the doubt elsewhere.
        doubted = not usual.all()
        end = end_of(float(bias), error, len(each), 0, least[column], doubted)
        ends[f"{BIAS}.{element}"] = end
    return ends
