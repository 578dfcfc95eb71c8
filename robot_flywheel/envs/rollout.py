"""Closed-loop episodes in an environment's copies.

A copy takes the shard's next scene as soon as its episode ends. Which scene runs in which row
depends only on the shard, so the arrays are the same with any number of workers.
"""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from robot_flywheel.envs.description import require_unchanged
from robot_flywheel.envs.pool import Start, Worker, leased
from robot_flywheel.envs.source import EnvSource
from robot_flywheel.envs.spaces import Spaces
from robot_flywheel.episodes.episode import Episode, Floats, Pictures
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.robot.adapter import AdapterPolicy
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.distortion import Distortion
from robot_flywheel.sim.rollout import Viewer
from robot_flywheel.sim.scenes import Scenes

RESET_SEED = "reset_seed"
"""The scene value that is passed to `reset`. A scene's own seed gives only its noise."""
Drive: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats, bool]]
"""From the expert's action and the policy's to the one sent, the one recorded and the takeover."""
Driver: TypeAlias = Callable[[Scenes, np.random.Generator], Drive]
"""Someone who may overrule the policy. It is called as each scene begins, with that scene alone."""


def with_reset_seeds(scenes: Scenes) -> Scenes:
    if RESET_SEED in scenes.values:
        return scenes
    return scenes.with_values({RESET_SEED: np.floor(scenes.uniform(RESET_SEED, 0, 2**31))})


@dataclass(frozen=True)
class EnvRun:
    source: EnvSource
    spaces: Spaces = field(compare=False)
    fps: float
    max_steps: int
    policy: Callable[[], Policy] | None = None
    driver: Driver | None = None
    local_bias: Callable[[Floats], Floats] | None = None
    """More observation bias for an episode, from its first true observation."""
    films: bool = False
    """Whether episodes keep their pictures, as clips. A policy is shown them in any case."""
    viewer: Viewer | None = None
    """Of the first copy. It is never called if the environment does not render."""

    def shard(self, scenes: Scenes) -> list[Attempt]:
        with leased(self.source) as worker:
            require_unchanged(self.source, self.spaces, worker.spaces)
            return self.on(worker, scenes)

    def on(self, worker: Worker, scenes: Scenes) -> list[Attempt]:
        policy, scenes = self.policy() if self.policy else None, with_reset_seeds(scenes)
        spaces, rows, attempts = worker.spaces, worker.copies, dict[int, Attempt]()
        waiting, live = deque(range(len(scenes))), dict[int, _Episode]()
        seen = np.zeros((rows, spaces.width), np.float32)
        commands = np.zeros((rows, len(spaces.low)), np.float32)
        confidence: Floats = np.ones(rows)
        # LeRobot's policies batch only rows that began together, which costs a fifth as much.
        together = isinstance(getattr(policy, "inner", policy), AdapterPolicy)
        if policy:
            policy.reset(np.ones(rows, bool))
        while waiting or live:
            running = [row in live for row in range(rows)]
            starts: list[Start | None] = [None] * rows
            free = [] if together and live else [row for row in range(rows) if row not in live]
            for row in free[: len(waiting)]:
                live[row] = _Episode(self, spaces, scenes, waiting.popleft())
                starts[row] = live[row].start
            step = worker.step(commands, running, starts, advise=self.driver is not None)
            if self.viewer and worker.renders:
                self.viewer(worker.picture)
            statuses, sound = step.status.tolist(), _finite(step.vector)
            for row, episode in list(live.items()):
                if episode.has_ended(statuses[row]):
                    attempts[episode.number] = live.pop(row).attempt(diverged=not sound[row])
                else:
                    seen[row] = episode.observe(step.vector[row])
            proposed: Floats = np.zeros_like(commands)
            if policy:
                if any(starts):
                    policy.reset(np.array([start is not None for start in starts]))
                channels: dict[str, Any] = {key: seen[:, at] for key, at in spaces.columns.items()}
                channels |= step.pictures
                proposed, confidence, _ = policy.act(channels)
            # A robot clips what it sends and records. Rows are views, so each is a new array.
            kept, allowed = seen.copy(), _clipped(proposed, spaces)
            advice = allowed if step.advice is None else _clipped(step.advice, spaces)
            for row, episode in live.items():
                commands[row] = episode.act(kept[row], allowed[row], advice[row], confidence[row])
                episode.film(step.pictures, row)
            sound = _finite(np.hstack([seen, proposed, commands]))
            for row in [row for row in live if not sound[row]]:
                attempts[live[row].number] = live[row].attempt(diverged=True)
                commands[row], seen[row] = 0, 0
                del live[row]
        return [attempts[number] for number in range(len(scenes))]


class _Episode:
    def __init__(self, run: EnvRun, spaces: Spaces, scenes: Scenes, number: int) -> None:
        scene = scenes.take(slice(number, number + 1))
        values = {name: float(each[0]) for name, each in scene.values.items()}
        options = {name: values[name] for name in spaces.ranges if name in values}
        self.start: Start = int(values[RESET_SEED]), options or None
        self._run, self._spaces, self.number = run, spaces, number
        sensors, hands = np.random.default_rng(int(scene.seeds[0])).spawn(2)
        self._distortion = Distortion(values, spaces.width, len(spaces.low), sensors)
        self._drive = run.driver(scene, hands) if run.driver else None
        self._steps: list[tuple[Floats, Floats, bool, float]] = []
        self._film = None
        if run.films and spaces.cameras:
            from robot_flywheel.envs.film import Film  # PyAV is slow to load

            self._film = Film(spaces, run.fps)
        self._ever = [False] * 5

    def has_ended(self, status: list[bool]) -> bool:
        if any(status):
            self._ever = [ever or now for ever, now in zip(self._ever, status, strict=True)]
        return self._ever[0] or self._ever[1] or len(self._steps) >= self._run.max_steps

    def observe(self, truth: Floats) -> Floats:
        if self._run.local_bias and not self._steps:
            self._distortion.bias += self._run.local_bias(truth)
        return self._distortion.observed(truth)

    def act(self, seen: Floats, proposed: Floats, advice: Floats, confidence: float) -> Floats:
        """The action that reaches the environment."""
        sent, recorded, takeover = proposed, proposed, False
        if self._drive:
            sent, recorded, takeover = self._drive(advice, proposed)
            if sent is not advice and sent is not proposed:
                sent = _clipped(sent, self._spaces)
        self._steps.append((seen, recorded, takeover, confidence))
        return self._distortion.executed(sent)

    def film(self, pictures: Mapping[str, Pictures], row: int) -> None:
        if self._film:
            self._film.add({key: frames[row] for key, frames in pictures.items()})

    def attempt(self, diverged: bool) -> Attempt:
        seen, actions, takeover, confidence = map(np.array, zip(*self._steps, strict=True))
        episode = Episode(
            index=self.number,
            timestamps=np.arange(len(seen), dtype=np.float32) / np.float32(self._run.fps),
            observations={key: seen[:, at] for key, at in self._spaces.columns.items()},
            action=_clipped(actions, self._spaces).astype(np.float32),
            takeover=takeover,
            confidence=confidence.astype(np.float32) if self._run.policy else None,
            pictures={**self._film.clips()} if self._film else {},
        )
        success, _, damage, collision, near_miss = self._ever
        near_miss &= not collision
        diverged |= not np.isfinite(actions).all()
        return Attempt(episode, success, damage, collision, near_miss, {}, diverged)


def _finite(rows: Floats) -> list[bool]:
    return list(np.asarray(np.isfinite(rows).all(axis=1)).tolist())


def _clipped(actions: Floats, spaces: Spaces) -> Floats:
    low, high = spaces.bounds
    return np.minimum(np.maximum(actions, low), high)
