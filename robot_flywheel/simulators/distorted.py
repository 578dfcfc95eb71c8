"""Calibration for any simulator, by distorting what a policy sees and sends."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from robot_flywheel.calibration.distortion.estimates import Frames
from robot_flywheel.calibration.distortion.fit import DistortionFit, flat
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.site_logs import Fit, SiteLogs
from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.episode import Episode, Floats, Mask
from robot_flywheel.episodes.policy import Decision, Policy
from robot_flywheel.errors import Unsupported
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.distortion import Distortion, kind_of, neutral
from robot_flywheel.sim.rollout import Viewer
from robot_flywheel.sim.scenes import Range, Scenes
from robot_flywheel.simulators.simulator import MakePolicy, Rollout, Simulator

_BATCH, _MOST_BATCHES, _FRAMES, _ACTION_NOISE = 40, 6, 2000, 0.4
"""The expert is modelled on whole batches of episodes, until they have so many frames."""


def fit_distortions(
    simulator: Simulator, logs: SiteLogs, earlier: Calibration | None, most: int, seed: int
) -> Fit:
    def scenes(number: int, name: str) -> Scenes:
        return _undistorted(simulator, Scenes.numbered(number, seed, name))

    def replay(commands: Sequence[Floats]) -> list[Frames]:
        rollout = simulator.rollout(partial(_Playback, commands, count()))
        attempts = rollout(scenes(len(commands), "replay"))
        return [
            Frames(flat(one.episode, simulator.channels), one.episode.action) for one in attempts
        ]

    def demonstrate() -> list[Episode]:
        if not simulator.has_expert:
            return []
        episodes: list[Episode] = []
        for batch in range(_MOST_BATCHES):
            attempts = simulator.expert(_ACTION_NOISE)(scenes(_BATCH, f"expert {batch}"))
            episodes += [one.episode for one in attempts]
            if sum(map(len, episodes)) >= _FRAMES:
                break
        return episodes

    fit = DistortionFit(simulator.channels, simulator.action_limits, replay, demonstrate)
    empty = Calibration(cell=simulator.fingerprint, robots={}, shown=(), ranges={}, usual={})
    return fit(logs, simulator.ranges, earlier or empty, most)


def _undistorted(simulator: Simulator, scenes: Scenes) -> Scenes:
    names = filter(kind_of, [*simulator.ranges, *scenes.values])
    values = {name: np.full(len(scenes), neutral(name)) for name in names}
    return simulator.draw(scenes.with_values(values))


class _Rows:
    """Which scene each of a policy's rows is in. Scenes begin in order, the lowest row first."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers, self._scenes = numbers, dict[int, int]()

    def reset(self, mask: Mask) -> None:
        for row in np.flatnonzero(mask).tolist():
            self._scenes.pop(row, None)

    def scene_of(self, row: int) -> int:
        if row not in self._scenes:
            self._scenes[row] = next(self._numbers)
        return self._scenes[row]


class _Playback(_Rows):
    """Sends each scene's commands, and then NaN, which ends an attempt."""

    def __init__(self, commands: Sequence[Floats], numbers: Iterator[int]) -> None:
        super().__init__(numbers)
        self._left, self._end = dict(enumerate(map(iter, commands))), commands[0][0] * np.nan

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        rows = len(next(iter(observations.values())))
        left = [self._left.get(self.scene_of(row), iter(())) for row in range(rows)]
        action = np.array([next(one, self._end) for one in left], np.float32)
        return Decision(action, np.ones(rows, np.float32))


class _Tape:
    """One scene's distortion, and what the policy saw and sent."""

    def __init__(self, channels: Channels, scenes: Scenes, row: int) -> None:
        widths = [len(one.names) for one in channels.observations.values()]
        self._keys, self._cuts = list(channels.observations), np.cumsum(widths)[:-1]
        values = {name: float(each[row]) for name, each in scenes.values.items() if kind_of(name)}
        rng = np.random.default_rng(int(scenes.seeds[row]))
        self.distortion = Distortion(values, sum(widths), len(channels.action.names), rng)
        self.seen: list[Floats] = []
        self.sent: list[Floats] = []

    def see(self, observations: Mapping[str, Floats], row: int) -> Floats:
        truth = np.concatenate([observations[key][row] for key in self._keys])
        self.seen.append(self.distortion.observed(truth).astype(np.float32))
        return self.seen[-1]

    def channels(self, seen: Sequence[Floats]) -> dict[str, Floats]:
        return dict(zip(self._keys, np.split(np.array(seen), self._cuts, axis=1), strict=True))

    def recorded(self, attempt: Attempt, commands: bool) -> Attempt:
        episode = attempt.episode
        for frame in range(len(self.seen), len(episode)):
            self.see(episode.observations, frame)
        seen = {**episode.observations, **self.channels(self.seen[: len(episode)])}
        action = np.array(self.sent[: len(episode)], np.float32) if commands else episode.action
        return attempt._replace(episode=replace(episode, observations=seen, action=action))


class _DistortedPolicy(_Rows):
    def __init__(self, policy: MakePolicy, tapes: Sequence[_Tape], numbers: Iterator[int]) -> None:
        super().__init__(numbers)
        self._policy, self._tapes = policy(), tapes

    def reset(self, mask: Mask) -> None:
        super().reset(mask)
        self._policy.reset(mask)

    def act(self, observations: Mapping[str, Floats]) -> Decision:
        rows = range(len(next(iter(observations.values()))))
        tapes = [self._tapes[min(self.scene_of(row), len(self._tapes) - 1)] for row in rows]
        seen = [tape.see(observations, row) for row, tape in enumerate(tapes)]
        decision = self._policy.act({**observations, **tapes[0].channels(seen)})
        for tape, action in zip(tapes, decision.action, strict=True):
            tape.sent.append(action.copy())
        executed = [tape.distortion.executed(tape.sent[-1]) for tape in tapes]
        return decision._replace(action=np.array(executed, np.float32))


class Distorted(Simulator):
    """Another simulator, with distortions among its ranges.

    Its expert's observations are distorted as they are recorded, but its actions are not.
    """

    def __init__(self, inner: Simulator, ranges: Mapping[str, Range]) -> None:
        own = {name: span for name, span in ranges.items() if not kind_of(name)}
        self._inner = inner = inner.with_ranges(own) if own else inner
        self._added = {name: span for name, span in ranges.items() if kind_of(name)}
        self.name, self.job, self.channels = inner.name, inner.job, inner.channels
        self.action_limits, self.failure_modes = inner.action_limits, inner.failure_modes
        self.pictures = inner.pictures
        self.ranges, self.has_expert = {**inner.ranges, **self._added}, inner.has_expert

    @classmethod
    def open(cls, source: str, settings: SimulationSettings, folder: Path) -> Self:
        raise Unsupported("A distorted simulator is made from another, by calibration.")

    def draw(self, scenes: Scenes) -> Scenes:
        return self._inner.draw(scenes.drawn(self._added))

    def rollout(self, policy: MakePolicy) -> Rollout:
        return partial(self._run, self._inner.rollout, policy, True)

    def viewed(self, policy: MakePolicy, viewer: Viewer) -> Rollout:
        return partial(self._run, partial(self._inner.viewed, viewer=viewer), policy, True)

    def coach(self, policy: MakePolicy) -> Rollout:
        self._inner.coach(policy)  # it may be unsupported
        return partial(self._run, self._inner.coach, policy, False)

    def expert(self, action_noise: float = 0) -> Rollout:
        expert = self._inner.expert(action_noise)
        return partial(self._run, lambda _: expert, _no_policy, False)

    def with_ranges(self, ranges: Mapping[str, Range]) -> Self:
        changed = type(self)(self._inner, {**self._added, **ranges})
        changed.is_calibrated = self.is_calibrated
        return changed

    distorted = with_ranges

    def hard_scenes(self, scenes: Scenes) -> dict[str, Scenes]:
        return self._inner.hard_scenes(scenes.drawn(self._added))

    def failure_mode(self, attempt: Attempt) -> str | None:
        return self._inner.failure_mode(attempt)

    def _run(
        self,
        driver: Callable[[MakePolicy], Rollout],
        policy: MakePolicy,
        commands: bool,
        scenes: Scenes,
    ) -> list[Attempt]:
        # Rows beyond the scenes share a spare tape.
        tapes = [_Tape(self.channels, scenes, row) for row in [*range(len(scenes)), 0]]
        rollout = driver(partial(_DistortedPolicy, policy, tapes, count()))
        attempts = rollout(_undistorted(self._inner, scenes))
        return [tape.recorded(one, commands) for tape, one in zip(tapes, attempts, strict=False)]


def _no_policy() -> Policy:
    raise Unsupported("The expert drives alone.")
