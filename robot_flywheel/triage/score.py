"""One score for how suspect an episode is, and each group's threshold on it."""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.triage.conformal import Threshold, calibrate, successes_needed
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.signals import Signals
from robot_flywheel.triage.spread import centre_and_scale
from robot_flywheel.triage.views import cameras_of, visual_novelty

SIGNALS = ("duration", "hesitation", "novelty", "doubt", "surprise", "sight")

_FEWEST_ORDINARY, _MOST_ORDINARY = 5, 5000
_RIDGE = 0.1
"""Added to each feature's variance, since there may be more features than episodes."""
_MAX_SIGMAS = 100
_MIN_TIME_SCALE = 0.02
"""Differences under this share of the usual duration are jitter, however regular the robot."""
_MIN_CONFIDENCE_SCALE, _MIN_SURPRISE_SCALE = 0.01, 0.05
_HALF_SCORE = 10
"""The evidence that scores 0.5."""


class Scores(NamedTuple):
    """For the N episodes of a pool."""

    values: Floats
    """(N,) 0 to 1 from the signals, plus 1 for a logged failure or a takeover."""
    sigmas: Floats
    """(N, 6) how far each of `SIGNALS` lies above the ordinary, in robust standard deviations."""
    flagged: Mask
    """(N,) logged as failed, or over its group's threshold."""
    thresholds: dict[str, Threshold]
    ordinary: dict[str, Ints]
    """Each group's rows that the score was fitted to, in random order."""
    by_camera: Floats
    """(N, cameras) from `visual_novelty`. The highest is an episode's sigmas for sight."""


def score(pool: Pool, false_alarm_rate: float, seed: int) -> Scores:
    values, flagged = pool.failed.astype(float), pool.failed.copy()
    sigmas = np.zeros((len(pool.ids), len(SIGNALS)))
    by_camera = np.full((len(pool.ids), len(cameras_of(pool.signals.views))), np.nan)
    thresholds, ordinary, groups = {}, {}, np.array(pool.groups)
    for group in sorted(set(pool.groups)):
        rows = np.flatnonzero(groups == group)
        usable = np.random.default_rng(seed).permutation(rows[~pool.held_out[rows]])
        ordinary[group], calibration_rows = _split_for_calibration(pool, usable, false_alarm_rate)
        if len(ordinary[group]):
            sigmas[rows, :-1] = _sigmas(pool.signals, rows, ordinary[group])
            by_camera[rows] = visual_novelty(pool.signals.views, rows, ordinary[group])
        # With no world model, surprise does not count.
        sigmas[rows[np.isnan(pool.signals.surprise[rows])], SIGNALS.index("surprise")] = -np.inf
        # Nor does sight in a group with no video. Otherwise an episode with none counts as normal.
        sight = np.fmax.reduce(by_camera[rows], axis=1, initial=np.nan)
        sigmas[rows, -1] = -np.inf if np.isnan(sight).all() else np.nan_to_num(sight)
        values[rows] += _combine(sigmas[rows])
        thresholds[group] = calibrate(values[calibration_rows], false_alarm_rate)
        if (limit := thresholds[group].value) is not None:
            flagged[rows] |= values[rows] > limit
    return Scores(values, sigmas, flagged, thresholds, ordinary, by_camera)


def _split_for_calibration(pool: Pool, rows: Ints, false_alarm_rate: float) -> tuple[Ints, Ints]:
    """The rows that fit the score, and half of the successes, kept apart to set its threshold."""
    successes = rows[(pool.succeeded & ~pool.failed)[rows]]
    half = len(successes) // 2
    calibration_rows = successes[: half if half >= successes_needed(false_alarm_rate) else 0]
    rest = rows[~np.isin(rows, calibration_rows)]
    sound = rest[~pool.failed[rest]]
    return (sound if len(sound) >= _FEWEST_ORDINARY else rest)[:_MOST_ORDINARY], calibration_rows


def _sigmas(signals: Signals, rows: Ints, ordinary: Ints) -> Floats:
    """For all of `SIGNALS` but the last, sight."""
    fitted = np.isin(rows, ordinary)
    novelty = _novelty(signals.features[rows, :-1], fitted)
    times = [signals.duration_s[rows], signals.hesitation_s[rows]]
    surprise = np.log1p(signals.surprise[rows])
    raw = np.column_stack([*times, novelty, -signals.confidence[rows], surprise])
    centre, scale = centre_and_scale(raw[fitted])
    floors = [_MIN_TIME_SCALE * centre[0]] * 2 + [
        0.1 * centre[2],
        _MIN_CONFIDENCE_SCALE,
        _MIN_SURPRISE_SCALE,
    ]
    return _standardise(raw, centre, np.maximum(scale, floors))


def _novelty(features: Floats, fitted: Mask) -> Floats:
    """(N,) Mahalanobis distance from the `fitted` rows, each of those being left out in turn."""
    centre, scale = centre_and_scale(features[fitted])
    # The least scale is well above float32's rounding, which is all that a constant column shows.
    sigmas = _standardise(features, centre, np.maximum(scale, 1e-5 * np.abs(centre)))
    points = np.arcsinh(np.clip(sigmas, -_MAX_SIGMAS, _MAX_SIGMAS, out=sigmas), out=sigmas)
    points -= points[fitted].mean(axis=0)
    known = points[fitted]
    scatter = known.T @ known + _RIDGE * len(known) * np.eye(known.shape[1])
    leverage = np.einsum("ij,ij->i", points @ np.linalg.inv(scatter), points)
    leverage[fitted] /= 1 - leverage[fitted]
    return np.sqrt(len(known) * leverage)


def _standardise(values: Floats, centre: Floats, scale: Floats) -> Floats:
    """What is not a number counts as ordinary."""
    sigmas = (values - centre) / np.maximum(scale, 1e-9)
    return np.nan_to_num(sigmas, copy=False, posinf=0, neginf=0)


def evidence(sigmas: Floats) -> Floats:
    """What each signal adds: about its sigmas if it is high, and almost nothing if it is low.

    So a low signal never cancels a high one. Ending early is as suspect as running late.
    """
    return np.logaddexp(0, np.where(np.array(SIGNALS) == "duration", np.abs(sigmas), sigmas))


def _combine(sigmas: Floats) -> Floats:
    """At the simulated site a plain sum beats the maximum, the sum of squares and the top rank."""
    total = evidence(sigmas).sum(axis=1)
    return total / (total + _HALF_SCORE)
