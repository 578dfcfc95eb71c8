"""How an episode's result depends on its start and on the offset that was added to its actions.

A Gaussian process with a length scale for each input. It pools neighbouring starts and learns from
failures too, so it needs far fewer episodes than imitating the successes does. Where an offset
makes no difference, the best one comes out near zero.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from robot_flywheel.episodes.episode import Floats

MOST_EPISODES = 2000
_FOR_SCALES, _ITERATIONS = 600, 25
_SWEEPS, _TRIED = 2, np.linspace(-2, 2, 11)
"""The offsets that are compared, in deviations. Large ones count for less, as they were rare."""
_TEMPERATURE = 0.05
"""Offsets within about this much of the best return are averaged, which keeps clear of an edge."""
_LEAST_NOISE = 1e-3


class ResponseSurface:
    def __init__(self, starts: Floats, offsets: Floats, returns: Floats) -> None:
        """(N, F) first observations, (N, n) offsets and (N,) returns of about 0 to 1.

        N is at most `MOST_EPISODES`. Episodes with no offset show where the policy fails now.
        """
        spread = starts.std(axis=0)
        self._centre, self._gain = starts.mean(axis=0), (spread > 1e-6) / (spread + 1e-9)
        self._deviation = np.sqrt(np.square(offsets[offsets.any(axis=1)]).mean(axis=0))
        moved = self._deviation > 0
        points = np.hstack([self._scaled(starts), offsets / np.where(moved, self._deviation, 1)])
        self._spread = returns.std() + 1e-6
        values = (returns - returns.mean()) / self._spread
        some = np.linspace(0, len(values) - 1, min(len(values), _FOR_SCALES)).round().astype(int)
        guess = np.r_[np.full(points.shape[1], -1.2), 0, -0.7]
        with threadpool_limits(1):  # sums in a fixed order
            fit = minimize(
                _misfit,
                guess,
                (points[some], values[some]),
                method="L-BFGS-B",
                jac=True,
                bounds=[(-8, 3)] * len(guess),
                options={"maxiter": _ITERATIONS},
            )
            self._relevance, (signal, noise) = np.exp(fit.x[:-2]), np.exp(fit.x[-2:])
            self._points = points * self._relevance
            covariance = signal * _matern(_squared_distances(self._points, self._points))
            covariance += (noise + _LEAST_NOISE) * np.eye(len(values))
            self._weights = signal * cho_solve(cho_factor(covariance), values)

    def best_offsets(self, starts: Floats) -> Floats:
        """(N, n) for each start, in the action's units. It climbs one element at a time."""
        width, weights = starts.shape[1], self._weights.astype(np.float32)
        best = np.zeros((len(starts), len(self._deviation)))
        with threadpool_limits(1):
            for at in [*np.flatnonzero(self._deviation)] * _SWEEPS:
                column, here = width + at, np.hstack([self._scaled(starts), best]) * self._relevance
                others = (np.delete(one, column, axis=1) for one in (here, self._points))
                apart = _squared_distances(*others).astype(np.float32)
                steps = _TRIED[:, None] * self._relevance[column] - self._points[:, column]
                returns = [_matern(apart + one) @ weights for one in np.square(steps, dtype="f4")]
                odds = np.transpose(returns) * self._spread / _TEMPERATURE - np.square(_TRIED) / 2
                best[:, at] = softmax(odds, axis=1) @ _TRIED
        return np.asarray(best * self._deviation)

    def _scaled(self, starts: Floats) -> Floats:
        return (starts - self._centre) * self._gain


def _squared_distances(one: Floats, other: Floats) -> Floats:
    lengths = np.square(one).sum(axis=1)[:, None] + np.square(other).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * one @ other.T, 0))


def _matern(squared: Floats) -> Floats:
    """Of order 3/2, since success has edges."""
    distance = np.sqrt(3 * squared)
    return np.asarray((1 + distance) * np.exp(-distance))


def _misfit(logs: Floats, points: Floats, values: Floats) -> tuple[float, Floats]:
    """The negative log posterior, and its gradient. The prior prefers few inputs that matter.

    scikit-learn's gradient holds an (N, N) array for each input, and takes ten times as long.
    """
    relevance, (signal, noise) = np.exp(logs[:-2]), np.exp(logs[-2:])
    scaled, identity = points * relevance, np.eye(len(values))
    distance = np.sqrt(3 * _squared_distances(scaled, scaled))
    decay = signal * np.exp(-distance)
    covariance = (1 + distance) * decay
    factor = cho_factor(covariance + (noise + _LEAST_NOISE) * identity)
    inverse = cho_solve(factor, identity)
    weights = inverse @ values
    slope = (inverse - np.outer(weights, weights)) / 2
    pull = slope * decay
    spread = pull.sum(axis=1) @ np.square(scaled) - (scaled * (pull @ scaled)).sum(axis=0)
    gradient = np.r_[relevance - 6 * spread, (slope * covariance).sum(), noise * slope.trace()]
    return values @ weights / 2 + np.log(factor[0].diagonal()).sum() + relevance.sum(), gradient
