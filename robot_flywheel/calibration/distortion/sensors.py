"""Observation noise, and the bias of the elements that the robot drives, from replays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robot_flywheel.calibration.distortion.estimates import (
    Finding,
    Pair,
    Values,
    centre,
    end_of,
    misfit,
    resamples,
    spread_of,
    standard_error,
    unknown,
    values_of,
)
from robot_flywheel.calibration.record import End
from robot_flywheel.episodes.episode import Floats, Mask
from robot_flywheel.sim.distortion import BIAS, NOISE, vector_of

_ORDER, _MEDIAN_OF_WHITE = 3, 0.6745 * 20**0.5
"""Third differences hide smooth motion. Of white noise, their median size is so many deviations."""
_ALTERNATING = 0.65
"""Those of white noise change sign in 77% of the steps, and those of motion in far fewer."""
_LEAST_NOISE, _LEAST_BIAS = 0.002, 0.02
"""As shares of an element's spread."""
_SAME_START, _CONVERGED = 0.01, 0.2


class Sensors(NamedTuple):
    noise: Finding
    bias: Finding
    offset: Floats
    """To subtract from a log, so that it looks simulated."""
    varied: Mask
    """The elements that differ from scene to scene, and whose bias no replay shows."""


def fit_sensors(
    pairs: Sequence[Pair], checks: Sequence[Pair], driven: Mask, before: Values
) -> Sensors:
    spread = spread_of([one for pair in pairs for one in pair])
    starts = np.array([one.replay.seen[0] for one in pairs]).std(axis=0)
    fixed = starts < _SAME_START * spread
    offsets = _offsets(pairs, fixed)
    # A servo forgets where it began.
    converged = driven & (offsets.std(axis=0) < _CONVERGED * starts)
    offset, error = centre(offsets), standard_error(centre, offsets)
    bias = {}
    for at in np.flatnonzero(fixed | converged):
        end = end_of(offset[at], error[at], len(pairs), 0, _LEAST_BIAS * spread[at])
        # An object that starts elsewhere looks just like one that is seen elsewhere.
        bias[f"{BIAS}.{at}"] = end if driven[at] or not end.value else unknown(0)

    def checked(kind: str, ends: dict[str, End], held: Floats) -> Finding:
        old, new = (vector_of(one, kind, len(held)) for one in (before, before | values_of(ends)))
        if not (moved := old != new).any():
            return Finding(ends)
        ours, theirs = (
            misfit(((held - one) / abs(new - old + ~moved))[moved]) for one in (new, old)
        )
        return Finding(ends, (theirs, ours))

    return Sensors(
        checked(NOISE, _noises(pairs, spread), _noise(_differences(checks))),
        checked(BIAS, bias, centre(_offsets(checks, fixed))),
        offset * (fixed | converged),
        ~(fixed | converged),
    )


def _offsets(pairs: Sequence[Pair], fixed: Mask) -> Floats:
    """(episodes, elements), real less simulated: at the start if that is fixed, or else late."""
    apart = [one.real.seen - one.replay.seen for one in pairs]
    return np.array([np.where(fixed, one[0], np.median(one[len(one) // 2 :], 0)) for one in apart])


def _differences(pairs: Sequence[Pair]) -> list[Floats]:
    """For each episode, (T, 2, elements): of the log and of the replay."""
    return [np.diff(np.stack([a.seen, b.seen], axis=1), _ORDER, axis=0) for a, b in pairs]


def _noise(differences: Sequence[Floats]) -> Floats:
    """What the logs have beyond the simulator's own."""
    if not len(both := np.vstack(differences)):
        return np.zeros(both.shape[2])
    real, own = np.square(np.median(np.abs(both), axis=0))
    unshared = np.square(np.median(np.abs(both[:, 0] - both[:, 1]), axis=0))
    return np.sqrt(np.clip(real - own, 0, unshared)) / _MEDIAN_OF_WHITE


def _noises(pairs: Sequence[Pair], spread: Floats) -> dict[str, End]:
    differences = _differences(pairs)
    real = np.vstack(differences)[:, 0]
    if len(real) < 2:
        return {}
    noise, white = _noise(differences), (real[1:] * real[:-1] < 0).mean(axis=0) > _ALTERNATING
    draws = [_noise([differences[at] for at in draw]) for draw in resamples(len(pairs))]
    error, ends = np.std(draws, axis=0), {}
    for at, size in enumerate(noise * white):
        end = end_of(size, error[at], len(pairs), 0, _LEAST_NOISE * spread[at])
        ends[f"{NOISE}.{at}"] = end.but(interval=np.maximum(end.interval, 0).tolist())
    return ends
