"""One score for how suspect an episode is, and each group's threshold on it.

An episode is compared with those of its group and task. That puts all tasks on one scale, so they
share the group's threshold, which a rare task has too few successes to set. Where outcomes have
taught what a failure looks like, that counts for most, and the signals still catch a new kind.
"""

from typing import NamedTuple

import numpy as np

from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.triage.conformal import Threshold, calibrate, successes_needed
from robot_flywheel.triage.pool import Pool
from robot_flywheel.triage.risk import Risk, learn_risk
from robot_flywheel.triage.signals import Signals
from robot_flywheel.triage.spread import centre_and_scale
from robot_flywheel.triage.views import cameras_of, visual_novelty

SIGNALS = ("duration", "hesitation", "novelty", "doubt", "surprise", "sight")

_FEWEST_ORDINARY, _MOST_ORDINARY = 5, 5000
_FEW_ORDINARY = 20
"""A task with fewer cannot spare the successes that set the threshold, so it fits those too."""
_DOUBT_OF_SCALE = 5
"""A task's scales grow by this over its number of episodes: a few can be alike by chance."""
_ACROSS_TASKS = slice(SIGNALS.index("doubt"), SIGNALS.index("surprise") + 1)
"""The signals that can judge an episode whose task has too few others."""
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
    """(N,) 0 to 1 from the signals and `risk`, plus 1 for a logged failure or a takeover."""
    sigmas: Floats
    """(N, 6) how far each of `SIGNALS` lies above the ordinary, in robust standard deviations."""
    flagged: Mask
    """(N,) logged as failed, or over its group's threshold."""
    thresholds: dict[str, Threshold]
    peers: Ints
    """(N,) its place in `ordinary`."""
    ordinary: list[Ints]
    """The rows that a score was fitted to, in random order. Empty for those with no peers."""
    by_camera: Floats
    """(N, cameras) from `visual_novelty`. The highest is an episode's sigmas for sight."""
    risk: Risk | None
    """None if it was told not to learn."""


def score(pool: Pool, false_alarm_rate: float, seed: int, learns: bool = True) -> Scores:
    sigmas = np.zeros((len(pool.ids), len(SIGNALS)))
    by_camera = np.full((len(pool.ids), len(cameras_of(pool.signals.views))), np.nan)
    calibration, groups = {}, np.array(pool.groups)
    peers, ordinary = np.zeros(len(pool.ids), int), list[Ints]()
    for group in sorted(set(pool.groups)):
        rows = np.flatnonzero(groups == group)
        usable = np.random.default_rng(seed).permutation(rows[~pool.held_out[rows]])
        calibration[group] = calibration_rows = _for_calibration(pool, usable, false_alarm_rate)
        parts, alone = _by_task(pool, rows)
        for own in parts:
            among, widening = usable[np.isin(usable, own)], 1.0
            fitted = _ordinary(pool, among, calibration_rows)
            if len(own) < len(rows):
                fitted = fitted if len(fitted) >= _FEW_ORDINARY else _ordinary(pool, among, own[:0])
                widening += _DOUBT_OF_SCALE / len(fitted)
            if len(fitted):
                sigmas[own, :-1] = _sigmas(pool.signals, own, fitted) / widening
                by_camera[own] = visual_novelty(pool.signals.views, own, fitted) / widening
            peers[own], ordinary = len(ordinary), [*ordinary, fitted]
        if len(alone):
            in_group = _sigmas(pool.signals, rows, _ordinary(pool, usable, calibration_rows))
            sigmas[alone, _ACROSS_TASKS] = in_group[np.isin(rows, alone), _ACROSS_TASKS]
            peers[alone], ordinary = len(ordinary), [*ordinary, rows[:0]]
        # With no world model, surprise does not count.
        sigmas[rows[np.isnan(pool.signals.surprise[rows])], SIGNALS.index("surprise")] = -np.inf
        # Nor does sight in a group with no video. Otherwise an episode with none counts as normal.
        sight = np.fmax.reduce(by_camera[rows], axis=1, initial=np.nan)
        sigmas[rows, -1] = -np.inf if np.isnan(sight).all() else np.nan_to_num(sight)

    kept_apart = np.isin(np.arange(len(groups)), [r for own in calibration.values() for r in own])
    risk = learn_risk(pool, kept_apart, seed) if learns else None
    values, flagged = pool.failed + _combine(sigmas, risk), pool.failed.copy()
    thresholds = {one: calibrate(values[own], false_alarm_rate) for one, own in calibration.items()}
    for group, limit in thresholds.items():
        if limit.value is not None:
            flagged |= (groups == group) & (values > limit.value)
    return Scores(values, sigmas, flagged, thresholds, peers, ordinary, by_camera, risk)


def _by_task(pool: Pool, rows: Ints) -> tuple[list[Ints], Ints]:
    """Sets of rows to compare among themselves, and the rows that have nothing to be compared with.

    Tasks with too few episodes are one set if they are as varied as free text, so that none of
    them stands out for being itself.
    """
    tasks = pool.task_numbers[rows]
    sizes = np.bincount(tasks[~pool.held_out[rows]], minlength=tasks.max() + 1)
    few = sizes < _FEWEST_ORDINARY
    if few.all():
        return [rows], rows[:0]
    parts, others = [rows[tasks == task] for task in np.flatnonzero(~few)], rows[few[tasks]]
    if sizes[few].sum() >= max(_FEWEST_ORDINARY, 2 * sizes[few].max(initial=0) + 1):
        return [*parts, others], rows[:0]
    return parts, others


def _for_calibration(pool: Pool, rows: Ints, false_alarm_rate: float) -> Ints:
    """Half of the successes, kept apart from the fit to set the threshold."""
    successes = rows[(pool.succeeded & ~pool.failed)[rows]]
    half = len(successes) // 2
    return successes[: half if half >= successes_needed(false_alarm_rate) else 0]


def _ordinary(pool: Pool, rows: Ints, kept_apart: Ints) -> Ints:
    rest = rows[~np.isin(rows, kept_apart)]
    sound = rest[~pool.failed[rest]]
    return (sound if len(sound) >= _FEWEST_ORDINARY else rest)[:_MOST_ORDINARY]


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


def _combine(sigmas: Floats, risk: Risk | None) -> Floats:
    """At the simulated site a plain sum beats the maximum, the sum of squares and the top rank."""
    total = evidence(sigmas).sum(axis=1)
    unusual = total / (total + _HALF_SCORE)
    if risk is None or risk.values is None:
        return unusual
    # Either is enough. The square leaves ordinary scatter too small to reorder the risks.
    return 1 - (1 - risk.values) * (1 - unusual**2)
