"""What each real episode says about each hidden value: replays, one value varied at a time."""

from collections.abc import Iterator, Mapping
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy.ndimage import gaussian_filter

from robot_flywheel.calibration.cell_replay import LoggedEpisode, Replays
from robot_flywheel.calibration.ranges import Axis
from robot_flywheel.episodes.episode import Floats, Ints

_ALIKE, _SHARPNESS, _BLUR = 1.25, 15.0, 1.0
"""Contact is chaotic. So misfits within this ratio are alike, each further multiple of the best
costs this much log-likelihood, and that is blurred over this many points.
Tuned on the simulated site."""
_CONTRADICTION = 8.0
"""And by ending otherwise than a label says."""
_COARSE, _REFINEMENTS, _WORTH_REFINING = 5, 5, 0.3
_TOLERATED = 1.0
_WHITE = 0.25
"""A difference whose neighbouring frames correlate less than this is sensor noise."""
_PROBED, _SHORTEST, _LATENCY_FRAMES = 6, 8, 12

Effect: TypeAlias = Literal["latency", "none", "motion", "noise"]
"""What a hidden value does to the observations, in the order that they are searched. A limit that
only decides damage does nothing."""


class Evidence:
    """`likelihood[name]` is (episodes, points on its axis), at most 1.

    `supposed[name]` is each episode's value: the nearest to `start` that explains it.
    """

    def __init__(
        self, replays: Replays, effects: Mapping[str, Effect], start: Mapping[str, float]
    ) -> None:
        self._replays, rows = replays, list(range(len(replays)))
        self.supposed = {name: np.full(len(replays), start[name]) for name in effects}
        self.likelihood: dict[str, Floats] = {}
        for name in sorted(effects, key=lambda name: get_args(Effect).index(effects[name])):
            axis = Axis.around(name, replays.cell.ranges[name])
            if effects[name] == "noise":
                logs = self._by_roughness(name, axis)
            elif effects[name] == "latency":
                unlabelled = [LoggedEpisode(one.episode) for one in replays.logged]
                brief = Replays(replays.reader, unlabelled, _LATENCY_FRAMES)
                logs = self._by_misfit(brief, rows, name, axis)
            else:
                logs = np.zeros((len(rows), len(axis.values)))
                if asked := self._unexplained() if effects[name] == "none" else rows:
                    logs[asked] = self._by_misfit(replays, asked, name, axis)
            logs -= logs.max(axis=1, keepdims=True)
            blur = _BLUR if effects[name] == "motion" else 0
            self.likelihood[name] = gaussian_filter(np.exp(logs), (0, blur), mode="nearest")
            away = np.abs(np.arange(len(axis.values)) - axis.place(start[name]))
            self.supposed[name] = axis.values[np.where(logs > -_TOLERATED, away, np.inf).argmin(1)]

    def _unexplained(self) -> list[int]:
        replays = self._replays
        rows = [row for row, one in enumerate(replays.logged) if one.mode]
        ran = replays(rows, self._of(rows)) if rows else []
        return [row for row, one in zip(rows, ran, strict=True) if replays.contradicts(row, one)]

    def _by_misfit(self, replays: Replays, rows: list[int], name: str, axis: Axis) -> Floats:
        """A few points, then more wherever an episode's likelihood changes."""
        size = len(axis.values)
        misfit, against = np.full((len(rows), size), np.nan), np.zeros((len(rows), size))
        first = np.arange(size) if axis.whole else np.linspace(0, size - 1, _COARSE).astype(int)
        asked = [(at, int(point)) for at in range(len(rows)) for point in first]
        for _ in range(_REFINEMENTS + 1):
            whose, values = [rows[at] for at, _ in asked], axis.values[[p for _, p in asked]]
            ran = replays(whose, self._of(whose) | {name: values})
            for place, row, attempt in zip(asked, whose, ran, strict=True):
                misfit[place] = replays.misfit(row, attempt)
                against[place] = replays.contradicts(row, attempt)
            best = np.nanmin(misfit, axis=1, keepdims=True) + 1e-9
            logs = -_SHARPNESS * np.maximum(misfit / best - _ALIKE, 0) - _CONTRADICTION * against
            if not (asked := [(at, p) for at, one in enumerate(logs) for p in _next_point(one)]):
                break
        return np.array([np.interp(np.arange(size), _tried(one), one[_tried(one)]) for one in logs])

    def _by_roughness(self, name: str, axis: Axis) -> Floats:
        """More noise never fits better, so its size is read from what a clean replay leaves."""
        replays, (least, most) = self._replays, axis.values[[0, -1]]
        rows = [row for row, one in enumerate(replays.logged) if not one.mode]
        logs = np.zeros((len(replays), len(axis.values)))
        for row, quiet, loud in _at_ends(replays, rows, self._of(rows), name, axis):
            unit = (quiet - loud) / (most - least)
            moved = np.diff(unit, axis=0).any(axis=0)
            if len(unit) >= _SHORTEST and moved.any():
                left, made = (np.diff(one[:, moved], 2, 0) for one in (quiet + least * unit, unit))
                size = np.median(np.abs(left).mean(axis=0) / np.abs(made).mean(axis=0))
                logs[row] = -0.5 * len(unit) * np.log((axis.values + 1e-30) / (size + 1e-30)) ** 2
        return logs

    def _of(self, rows: list[int]) -> dict[str, Floats]:
        return {name: supposed[rows] for name, supposed in self.supposed.items()}


def effects_of(replays: Replays, start: Mapping[str, float]) -> dict[str, Effect]:
    """Found by trying each value at both ends of its axis."""
    effects: dict[str, Effect] = {}
    rows = list(range(min(_PROBED, len(replays))))
    hidden = {name: np.full(len(rows), value) for name, value in start.items()}
    for name in start:
        axis = Axis.around(name, replays.cell.ranges[name])
        if axis.whole:
            effects[name] = "latency"
            continue
        ends = _at_ends(replays, rows, hidden, name, axis)
        changes = np.vstack([low - high for _, low, high in ends])
        changes = changes[:, changes.any(axis=0)]
        memory = np.abs((changes[1:] * changes[:-1]).sum(axis=0)) / np.square(changes).sum(axis=0)
        effects[name] = "none" if not len(memory) else "noise" if max(memory) < _WHITE else "motion"
    return effects


def _at_ends(
    replays: Replays, rows: list[int], hidden: Mapping[str, Floats], name: str, axis: Axis
) -> Iterator[tuple[int, Floats, Floats]]:
    """Each episode's errors with the least and the greatest value, while both replays last."""
    scenes = replays.scenes(rows * 2, {other: np.tile(hidden[other], 2) for other in hidden})
    ran = replays.run()(scenes.with_values({name: np.repeat(axis.values[[0, -1]], len(rows))}))
    for row, low, high in zip(rows, ran, ran[len(rows) :], strict=False):
        frames = slice(min(len(low.episode), len(high.episode)))
        yield row, replays.errors(row, low)[frames], replays.errors(row, high)[frames]


def _tried(logs: Floats) -> Ints:
    return np.flatnonzero(~np.isnan(logs))


def _next_point(logs: Floats) -> list[int]:
    """The middle of the gap that leaves the most likelihood in doubt, if any does."""
    tried = _tried(logs)
    known = logs[tried] - logs[tried].max()
    change, width = np.abs(np.diff(np.exp(known))), np.diff(tried)
    # Of the two gaps beside a peak, the one with the better far end is likelier to hold it.
    doubt = change * width * (1 + 1 / (2 - np.minimum(known[:-1], known[1:])))
    doubt[(width < 2) | (change < _WORTH_REFINING)] = 0
    gap = doubt.argmax()
    return [int(tried[gap] + width[gap] // 2)] if doubt[gap] else []
