"""Closed-loop episodes, many at a time.

Scenes are cut into shards of a fixed size and each shard runs in lockstep on one thread. A
network's output can depend on its batch size in the last bit, which is enough to flip an outcome,
so the shard size is fixed and the result does not depend on how many workers there are.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import mujoco
import numpy as np

from robot_flywheel.episodes.channels import Camera
from robot_flywheel.episodes.episode import Episode, Floats, Mask, Pictures
from robot_flywheel.episodes.policy import Decision, Policy
from robot_flywheel.sim.cell import LATENCY, Attempt, Cell, Status
from robot_flywheel.sim.divergence import tally
from robot_flywheel.sim.physics import Physics
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World

SHARD_SIZE = 125
Viewer: TypeAlias = Callable[[Callable[[], Pictures]], None]
"""Is given, in each step, a function that draws the scene: (height, width, 3) RGB."""


class Intervention(NamedTuple):
    executed: Floats
    recorded: Floats
    takeover: Mask
    stop: Mask | bool = False
    """The episode ends here, unfinished, and the action is not carried out."""


class Intervener(Protocol):
    """Someone who sees the whole world and may overrule the policy: a script or an operator."""

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention: ...


@runtime_checkable
class _Sighted(Protocol):
    """A policy with an encoder. Any other is given the cell's own idea of the camera's channel."""

    encoded_cameras: tuple[Camera, ...]


@runtime_checkable
class _Thrifty(Protocol):
    """A policy that can be spared the episodes that have ended."""

    def narrow(self, running: Mask) -> None: ...


@dataclass(frozen=True)
class Run:
    """Who acts in which cell. `run(scenes)` gives one attempt for each scene, in order."""

    cell: Cell
    policy: Callable[[], Policy] | None = None
    """Makes a policy for each shard, since policies have state."""
    intervener: Intervener | None = None
    dynamics: Callable[[World], None] | None = None
    """A correction to the physics, applied after each control step, in place of the cell's."""
    physics: Physics | None = None
    """Another time step, solver or integrator than the model's own."""

    def __call__(self, scenes: Scenes, workers: int | None = None) -> list[Attempt]:
        attempts: list[Attempt] = []
        with ThreadPoolExecutor(workers or cores()) as pool:
            for shard in pool.map(self.shard, shards(scenes)):
                attempts += shard
        tally(one.diverged for one in attempts)
        return attempts

    def shard(self, scenes: Scenes) -> list[Attempt]:
        cell, channels, rows = self.cell, self.cell.channels, np.arange(len(scenes))
        model = self.physics.applied_to(cell.model, channels.fps) if self.physics else cell.model
        world, dynamics = staged(cell, scenes, model), self.dynamics or cell.dynamics
        policy = self.policy() if self.policy else None
        running = np.ones(len(rows), bool)
        if policy:
            policy.reset(running)

        camera = policy.encoded_cameras[0] if isinstance(policy, _Sighted) else None
        narrow = policy.narrow if isinstance(policy, _Thrifty) else None
        tape = _Tape(cell, len(rows))
        delay = np.rint(scenes.values.get(LATENCY, 0 * rows)).astype(int)
        idle = Decision(np.zeros_like(tape.action[:, 0]), np.ones(len(rows), np.float32))
        events = np.zeros((len(Status._fields), len(rows)), bool)
        diverged = np.zeros(len(rows), bool)
        ending = {name: np.zeros(len(rows)) for name in cell.remember}

        while running.any() and world.step < tape.limit:
            observations = cell.observe(world)
            filmed: dict[str, Any] = {}
            if camera and not (camera.triggered and world.step):
                filmed[camera.key] = cell.picture(world)
                tape.reels.setdefault(camera.key, []).append(filmed[camera.key])
            decision = policy.act(observations | filmed) if policy else idle
            observations = world.seen = {**observations, **decision.seen}
            intervention = Intervention(decision.action, decision.action, np.zeros_like(running))
            if self.intervener:
                intervention = self.intervener(cell, world, decision.action)
            tape.write(world.step, running, observations, intervention, decision.confidence)
            running &= np.logical_not(intervention.stop)
            numbers = np.hstack(
                [intervention.executed, intervention.recorded, *observations.values()]
            )
            diverged |= running & ~np.isfinite(numbers).all(axis=1)
            cell.actuate(world, tape.executed[rows, np.maximum(world.step - delay, 0)])
            diverged |= world.simulate(running & ~diverged)
            running &= ~diverged
            if dynamics:
                dynamics(world)
            world.step += 1
            status = cell.judge(world)
            events |= np.array(status) & running
            for name, values in ending.items():
                np.copyto(values, world.memory[name], where=running)
            if (finishing := running & status.finished).any():
                # A state that is running away may pass through the goal before MuJoCo notices.
                diverged |= world.simulate(finishing)
            running &= ~(status.finished | status.lost)
            if narrow:
                narrow(running)

        ever = Status(*events)
        return [
            Attempt(
                tape.episode(
                    row, policy is not None, {n: float(scenes[n][row]) for n in cell.context}
                ),
                finished=bool(ever.finished[row] and not (ever.lost[row] or diverged[row])),
                damage=bool(ever.damage[row]),
                collision=bool(ever.collision[row]),
                near_miss=bool(ever.near_miss[row] and not ever.collision[row]),
                ending={name: float(values[row]) for name, values in ending.items()},
                diverged=bool(diverged[row]),
            )
            for row in range(len(rows))
        ]


def staged(cell: Cell, scenes: Scenes, model: mujoco.MjModel | None = None) -> World:
    """The scenes, ready for their first step."""
    world = World(model or cell.model, scenes, cell.channels.fps)
    cell.stage(world)
    world.physics.set_const()
    world.physics.forward()
    return world


def shards(scenes: Scenes) -> Iterator[Scenes]:
    for start in range(0, len(scenes), SHARD_SIZE):
        yield scenes.take(slice(start, start + SHARD_SIZE))


def cores() -> int:
    """The cores that this process may use, which in a container is fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Tape:
    """(B, T, n) arrays for a shard, cut into episodes at the end."""

    def __init__(self, cell: Cell, count: int) -> None:
        channels = cell.channels
        self.limit = round(cell.episode_length_s * channels.fps)
        self.times = np.arange(self.limit, dtype=np.float32) / np.float32(channels.fps)
        self.lengths = np.zeros(count, int)
        self.observations = {
            key: np.zeros((count, self.limit, len(channel.names)), np.float32)
            for key, channel in channels.observations.items()
        }
        self.action = np.zeros((count, self.limit, len(channels.action.names)), np.float32)
        self.executed = np.zeros_like(self.action)
        self.reels: dict[str, list[Pictures]] = {}
        self.takeover = np.zeros((count, self.limit), bool)
        self.confidence = np.zeros((count, self.limit), np.float32)

    def write(
        self,
        step: int,
        running: Mask,
        observations: dict[str, Floats],
        intervention: Intervention,
        confidence: Floats,
    ) -> None:
        self.lengths += running
        for key, values in observations.items():
            self.observations[key][:, step] = values
        self.executed[:, step], self.action[:, step], self.takeover[:, step], _ = intervention
        self.confidence[:, step] = confidence

    def episode(self, row: int, with_confidence: bool, scene_values: dict[str, float]) -> Episode:
        frames = slice(self.lengths[row])
        return Episode(
            index=row,
            timestamps=self.times[frames],
            observations={key: tape[row, frames].copy() for key, tape in self.observations.items()},
            action=self.action[row, frames].copy(),
            takeover=self.takeover[row, frames].copy(),
            confidence=self.confidence[row, frames].copy() if with_confidence else None,
            pictures={
                key: np.array([p[row] for p in reel[frames]]) for key, reel in self.reels.items()
            },
            scene_values=scene_values,
        )
