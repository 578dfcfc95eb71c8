"""Action delay and gain, from logged commands that are run again in the simulator.

A replay has another scene, so only some elements can be compared: those that answer a small change
in the commands nearly linearly. That response says how the difference between a log and its replay
would change with another delay or gain. Where nothing differs, its own errors cancel.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from robot_flywheel.calibration.distortion.estimates import (
    Finding,
    Frames,
    Pair,
    Values,
    centre,
    end_of,
    misfit,
    resamples,
    standard_error,
    values_of,
)
from robot_flywheel.calibration.record import End
from robot_flywheel.episodes.episode import Floats, Ints, Mask
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.distortion import GAIN, vector_of

Replay: TypeAlias = Callable[[Sequence[Floats]], list[Frames]]
"""From each episode's commands, which may get clipped. The n-th always has the same scene."""

_LONGEST_S, _LONGEST_STEPS = 0.5, 8
"""A delay is searched up to the greater."""
_MEMORY_S, _SHORTEST = 0.25, 3
_EXPLAINED = 0.45
"""An element is driven if the response leaves less than this share of its steps' size."""
_NUDGE, _SLIGHT, _MAIN = 0.2, 0.05, 0.5
"""Shares: of an action's spread, and of the effect of the action that moves an element most."""
_SCALE, _FINEST = 0.1, 0.05
"""A difference counts from this share of an element's steps, or `_FINEST` of that in a fit."""
_ROUNDS, _REWEIGHTINGS, _RIDGE = 5, 6, 1e-4
_LEAST_GAIN, _LOOSE_GAIN = 0.02, 0.1
"""The least change that is reported, and the doubt from which a gain is unknown."""


def paired(replay: Replay, logs: Sequence[Frames], values: Values) -> list[Pair]:
    gain, delay = vector_of(values, GAIN, logs[0].action.shape[1]), round(values.get(LATENCY, 0))
    executed = [gain * _late(one.action, delay) for one in logs]
    return _replayed(replay, logs, executed)


def _replayed(replay: Replay, logs: Sequence[Frames], executed: Sequence[Floats]) -> list[Pair]:
    pairs = []
    for real, ran in zip(logs, replay(executed), strict=True):
        sound = np.isfinite(np.hstack(ran)).all(axis=1).cumprod().sum()
        length = min(len(real.seen), int(sound) or 1)
        pairs.append(Pair(real.cut(length), ran.cut(length)))
    return pairs


def _nudged(replay: Replay, pairs: Sequence[Pair]) -> list[Frames]:
    """What a little white noise in the commands changes, in the same scenes."""
    rng, replays = np.random.default_rng(0), [one.replay for one in pairs]
    sent = np.vstack([one.action for one in replays])
    low, high, commands = sent.min(axis=0), sent.max(axis=0), []
    for _, action in replays:
        nudge = _NUDGE * rng.normal(0, sent.std(axis=0), action.shape)
        beyond = (action + nudge < low) | (action + nudge > high)
        commands.append(np.clip(action + np.where(beyond, -nudge, nudge), low, high))
    return [
        Frames(other.seen - one.seen, other.action - one.action)
        for one, other in _replayed(replay, replays, commands)
    ]


class Response:
    """Each element's step: from the last commands, and from the state too.

    The first holds in any scene. The second is needed where the state pulls, as in a servo.
    """

    def __init__(self, changes: Sequence[Frames], pairs: Sequence[Pair], fps: float) -> None:
        self._lags = max(round(_MEMORY_S * fps), 2)
        steps = np.vstack([np.diff(one.seen, axis=0) for one in changes])
        past = np.vstack([self._past(one.action) for one in changes])
        state = np.vstack([one.seen[:-1] for one in changes])
        commands, width = past.reshape(len(past), -1), steps.shape[1]
        size = np.abs(np.vstack([np.diff(one.replay.seen, axis=0) for one in pairs])).mean(axis=0)
        weights, elements = [], []
        self.answered: Mask = np.zeros(past.shape[2], bool)
        """The actions that are a main cause of some element's steps."""
        for inputs in (commands, np.hstack([commands, state])):
            for at in np.flatnonzero(np.quantile(np.abs(steps), 0.25, axis=0) > 1e-3 * size):
                line, left = _robust_line(inputs, steps[:, at])
                if left < _EXPLAINED and size[at]:
                    slopes = line[: commands.shape[1]].reshape(past.shape[1:])
                    parts = (past * slopes).sum(axis=1).std(axis=0)
                    slopes *= parts > _SLIGHT * parts.max()
                    self.answered |= parts > _MAIN * parts.max()
                    weights.append(np.pad(line, (0, commands.shape[1] + width - len(line))))
                    elements.append(at)
        self.elements = np.array(elements, int)
        self.driven: Mask = np.isin(np.arange(width), elements)
        every = np.reshape(weights, (len(weights), commands.shape[1] + width)).T
        self._scale = _SCALE * size[self.elements]
        self._of_commands = every[:-width].reshape(*past.shape[1:], len(weights)) / self._scale
        self._of_state = every[-width:] / self._scale

    def effects(self, action: Floats) -> Floats:
        """(T - 1, equations, actions): each action's part in each step."""
        return np.einsum("tla,lae->tea", self._past(action), self._of_commands, optimize=True)

    def left(self, pair: Pair) -> Floats:
        """(T - 1, equations): the log's steps less the replay's, allowing for their states."""
        apart = pair.real.seen - pair.replay.seen
        return np.diff(apart, axis=0)[:, self.elements] / self._scale - apart[:-1] @ self._of_state

    def error(self, pairs: Sequence[Pair]) -> float:
        left = np.vstack([self.left(one) for one in pairs])
        return misfit(left - np.median(left, axis=0))

    def _past(self, action: Floats) -> Floats:
        return np.stack([_late(action, lag)[:-1] for lag in range(self._lags)], axis=1)


def fit_actions(
    replay: Replay, logs: Sequence[Frames], held: Sequence[Frames], before: Values, fps: float
) -> tuple[Finding, list[Pair], list[Pair], Mask]:
    """With the replays of `logs` and of `held` under the fit, and the elements that are driven."""
    values, pairs = before, paired(replay, logs, before)
    checks, actions = paired(replay, held, before), logs[0].action.shape[1]
    if sum(len(one.real.seen) > _SHORTEST for one in pairs) < 2:
        raise Unsupported("The simulator ended the replays at once. It stays as it was.")
    response = Response(_nudged(replay, pairs), pairs, fps)
    if not response.driven.any():
        return Finding({}), pairs, checks, response.driven

    def differ(one: Values, other: Values) -> bool:
        gains = vector_of(one, GAIN, actions) - vector_of(other, GAIN, actions)
        return one.get(LATENCY, 0) != other.get(LATENCY, 0) or max(abs(gains)) > _LEAST_GAIN / 2

    longest = max(_LONGEST_STEPS, round(_LONGEST_S * fps))
    for rounds_left in reversed(range(_ROUNDS)):
        ends, likeliest = _delay_and_gains(response, pairs, values, longest)
        if not differ(values, values := values | likeliest) or not rounds_left:
            break
        pairs = paired(replay, logs, values)
    values = before | values_of(ends)
    if not differ(before, values):
        return Finding(ends), pairs, checks, response.driven
    fitted = paired(replay, held, values)
    errors = response.error(checks), response.error(fitted)
    return Finding(ends, errors), pairs, fitted, response.driven


def _delay_and_gains(
    response: Response, pairs: Sequence[Pair], replayed: Values, longest: int
) -> tuple[dict[str, End], Values]:
    """What the logs show, and the likeliest values, however unsure."""
    pairs = [one for one in pairs if len(one.real.seen) > 1]
    steps = [response.left(one) + response.effects(one.replay.action).sum(axis=2) for one in pairs]
    wanted, starts = np.vstack(steps), np.cumsum([0, *map(len, steps)])[:-1]
    sent = np.vstack([one.action for pair in pairs for one in pair])
    gain, prompt = vector_of(replayed, GAIN, sent.shape[1]), []
    for real, _ in pairs:
        # A command that the gain takes past its limit says nothing more about that gain.
        executed = np.clip(gain * real.action, sent.min(axis=0), sent.max(axis=0))
        stuck = (gain > 1) & ~np.isclose(executed, gain * real.action)
        saturated = response.effects(executed * stuck).sum(axis=2, keepdims=True)
        prompt.append(np.concatenate([response.effects(real.action * ~stuck), -saturated], axis=2))

    def equations(delay: int) -> Floats:
        terms = np.vstack([_late(one, delay) for one in prompt])
        terms[..., -1] += wanted
        return terms

    losses = np.array([_losses(equations(delay), starts) for delay in range(longest + 1)])
    delay = int(losses.sum(axis=1).argmin())
    low, high = np.quantile(
        losses[:, resamples(len(pairs))].sum(axis=2).argmin(axis=0), (0.05, 0.95), method="nearest"
    )
    ends = {
        LATENCY: End(
            value=delay,
            interval=(low, high),
            determined=high - low <= 1 and (delay == 0 or low > 0),
            or_beyond=delay == longest,
        )
    }
    gains, told = _gains_by_episode(equations(delay), starts)
    likeliest = {LATENCY: float(delay)}
    for at in np.flatnonzero(response.answered & (told.sum(axis=0) > _SHORTEST)):
        name, mine = f"{GAIN}.{at}", gains[told[:, at], at]
        likeliest[name], error = float(centre(mine)), float(standard_error(centre, mine))
        end = end_of(likeliest[name], error, len(mine), 1, _LEAST_GAIN)
        if ends[LATENCY].determined and (end.value != 1 or np.ptp(end.interval) < 2 * _LOOSE_GAIN):
            ends[name] = end
    return ends, likeliest


def _losses(equations: Floats, starts: Ints) -> Floats:
    """Each episode's, at the best gains. `equations` is (T, equations, actions + 1)."""
    weights: Floats = np.ones_like(equations[..., 0])
    for _ in range(2 * _REWEIGHTINGS):
        centred, products = _normal(equations, weights)
        total = products.sum(axis=0)
        gains = np.linalg.solve(total[:, :-1] + np.eye(len(total)), total[:, -1] + 1)
        weights, scale = _cauchy(centred[..., -1] - centred[..., :-1] @ gains)
    return np.add.reduceat(-np.log(weights * scale).sum(axis=1), starts)


def _gains_by_episode(equations: Floats, starts: Ints) -> tuple[Floats, Mask]:
    """(episodes, actions), and which are determined. A scene's own parameters may mimic a gain."""
    weights: Floats = np.ones_like(equations[..., 0])
    prior, lengths = np.eye(equations.shape[2] - 1), np.diff([*starts, len(equations)])
    for _ in range(3 * _REWEIGHTINGS):
        centred, products = _normal(equations, weights)
        totals = np.add.reduceat(products, starts)
        doubt = np.linalg.inv(totals[..., :-1] + prior)
        gains = doubt @ (totals[..., -1:] + 1)
        expected = centred[..., :-1] @ np.repeat(gains, lengths, axis=0)
        weights, _ = _cauchy(centred[..., -1] - expected[..., 0])
    return gains[..., 0], np.diagonal(doubt, axis1=1, axis2=2) < _LOOSE_GAIN**2


def _normal(equations: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centred, since a sensor's bias shifts what depends on the state; and each step's products."""
    centred = equations - np.einsum("te,tea->ea", weights / weights.sum(axis=0), equations)
    return centred, (weights[..., None] * centred[..., :-1]).transpose(0, 2, 1) @ centred


def _cauchy(left: Floats) -> tuple[Floats, Floats]:
    """Weights, and a scale for each equation, so that the exact ones outweigh any contact."""
    scale = np.maximum(np.median(np.abs(left), axis=0), _FINEST)
    return 1 / (np.square(scale) + np.square(left)), scale


def _robust_line(inputs: Floats, wanted: Floats) -> tuple[Floats, float]:
    """The slopes, and the median residual as a share of `wanted`'s. Contacts count for little."""
    scale, size = inputs.std(axis=0) + 1e-3 * np.abs(inputs).max(), np.median(np.abs(wanted))
    design, left = inputs / scale, wanted / size / 10
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (1 + np.square(left / _SCALE))
        weighted = design.T * (weights / weights.sum())
        ridge = _RIDGE * np.eye(design.shape[1])
        line = np.linalg.solve(weighted @ design + ridge, weighted @ wanted)
        left = (wanted - design @ line) / size
    spare = max(1 - 2 * design.shape[1] / len(design), 1e-9)  # few frames are fitted too well
    return line / scale, float(np.median(np.abs(left)) / spare)


def _late(rows: Floats, steps: int) -> Floats:
    return np.concatenate([np.zeros((steps, *rows.shape[1:])), rows])[: len(rows)]
