"""Closed-loop episodes in an environment's copies.

A copy takes the shard's next scene as soon as its episode ends. Which scene runs in which row
depends only on the shard, so the arrays are the same with any number of workers.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from robot_flywheel.envs.pool import Start, Step, Worker, leased
from robot_flywheel.envs.source import EnvSource
from robot_flywheel.envs.spaces import Spaces
from robot_flywheel.episodes.episode import Episode, Floats, Pictures
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.robot.adapter import AdapterPolicy
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.distortion import Distortion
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
    fps: float
    max_steps: int
    policy: Callable[[], Policy] | None = None
    driver: Driver | None = None
    local_bias: Callable[[Floats], Floats] | None = None
    """More observation bias for an episode, from its first true observation."""
    films: bool = False
    """Whether episodes keep their pictures. A policy is shown them in any case."""

    def shard(self, scenes: Scenes) -> list[Attempt]:
        policy = self.policy() if self.policy else None
        with leased(self.source) as worker:
            return self._run(worker, policy, with_reset_seeds(scenes))

    def _run(self, worker: Worker, policy: Policy | None, scenes: Scenes) -> list[Attempt]:
        spaces, rows, attempts = worker.spaces, worker.copies, dict[int, Attempt]()
        waiting, live = deque(range(len(scenes))), dict[int, _Episode]()
        seen = np.zeros((rows, spaces.width), np.float32)
        commands, confidence = np.zeros((rows, len(spaces.low)), np.float32), np.ones(rows)
        # LeRobot's policies batch only rows that began together, which costs a fifth as much.
        together = isinstance(policy, AdapterPolicy)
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
            for row, episode in list(live.items()):
                if episode.has_ended(step, row):
                    attempts[episode.number] = live.pop(row).attempt()
                else:
                    seen[row] = episode.observe(step.vector[row])
            proposed: Floats = np.zeros_like(commands)
            if policy:
                if any(starts):
                    policy.reset(np.array([start is not None for start in starts]))
                channels: dict[str, Any] = {key: seen[:, at] for key, at in spaces.columns.items()}
                proposed, confidence, _ = policy.act(channels | step.pictures)
            for row, episode in list(live.items()):
                commands[row] = episode.act(step, row, seen[row], proposed[row], confidence[row])
                if episode.diverged:
                    attempts[episode.number], commands[row] = live.pop(row).attempt(), 0
        return [attempts[number] for number in range(len(scenes))]


class _Episode:
    def __init__(self, run: EnvRun, spaces: Spaces, scenes: Scenes, number: int) -> None:
        scene = scenes.take(slice(number, number + 1))
        values = {name: float(each[0]) for name, each in scene.values.items()}
        options = {name: values[name] for name in spaces.ranges if name in values}
        self.start: Start = int(values[RESET_SEED]), options or None
        self._run, self._spaces, self.number, self.diverged = run, spaces, number, False
        sensors, hands = np.random.default_rng(int(scene.seeds[0])).spawn(2)
        self._distortion = Distortion(values, spaces.width, len(spaces.low), sensors)
        self._drive = run.driver(scene, hands) if run.driver else None
        self._steps: list[tuple[Floats, Floats, bool, float]] = []
        self._pictures: dict[str, list[Pictures]] = {}
        self._ever = np.zeros(5, bool)

    def has_ended(self, step: Step, row: int) -> bool:
        self._ever |= step.status[row]
        return bool(self._ever[0] or self._ever[1] or len(self._steps) >= self._run.max_steps)

    def observe(self, truth: Floats) -> Floats:
        if self._run.local_bias and not self._steps:
            self._distortion.bias += self._run.local_bias(truth)
        return self._distortion.observed(truth)

    def act(
        self, step: Step, row: int, seen: Floats, proposed: Floats, confidence: float
    ) -> Floats:
        """The action that reaches the environment. A robot clips what it sends and records."""
        low, high = self._spaces.bounds
        sent = recorded = np.minimum(np.maximum(proposed, low), high)
        takeover = False
        if self._drive and step.advice is not None:
            *actions, takeover = self._drive(step.advice[row].clip(low, high), sent)
            sent, recorded = (np.minimum(np.maximum(one, low), high) for one in actions)
        self.diverged = not np.isfinite(proposed.sum() + sent.sum() + recorded.sum() + seen.sum())
        self._steps.append((seen.copy(), recorded, takeover, confidence))
        for key, pictures in step.pictures.items() if self._run.films else ():
            self._pictures.setdefault(key, []).append(pictures[row].copy())
        return self._distortion.executed(sent)

    def attempt(self) -> Attempt:
        seen, actions, takeover, confidence = map(np.array, zip(*self._steps, strict=True))
        episode = Episode(
            index=self.number,
            timestamps=np.arange(len(seen), dtype=np.float32) / np.float32(self._run.fps),
            observations={key: seen[:, at] for key, at in self._spaces.columns.items()},
            action=actions.astype(np.float32),
            takeover=takeover,
            confidence=confidence.astype(np.float32) if self._run.policy else None,
            pictures={key: np.array(frames) for key, frames in self._pictures.items()},
        )
        success, _, damage, collision, near_miss = self._ever.tolist()
        near_miss &= not collision
        return Attempt(episode, success, damage, collision, near_miss, {}, self.diverged)
