"""Whether a Gymnasium environment can run a cycle, and if not, what to change."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from robot_flywheel.cells.checks.common import (
    BLANK,
    CheckFailed,
    CheckSkipped,
    CheckWarning,
    Finding,
    findings,
)
from robot_flywheel.envs.description import refresh
from robot_flywheel.envs.drivers import Demonstrator, drift, spread_of
from robot_flywheel.envs.pool import EnvError, Worker
from robot_flywheel.envs.rollout import RESET_SEED, Drive, Driver, EnvRun, with_reset_seeds
from robot_flywheel.envs.source import EnvSource
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.errors import InputError
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.rollout import cores
from robot_flywheel.sim.scenes import Range, Scenes, widened
from robot_flywheel.stats.rates import exact_rate

_FEW = 6
_WIDEST = 2000
"""Numbers in one part of an observation. More is a picture or a point cloud."""
_LEAST_YIELD = 0.25
_EPISODES_A_CYCLE = 8
"""Roughly, as a multiple of `pretrain.episodes`: training, coaching, scoring and stress."""
_SLOW_S = 3600
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Needs(NamedTuple):
    """What the project's settings ask of it."""

    success: float
    action_noise: float
    episodes: int
    widening: float
    reads_video: bool
    has_limit: bool


def check_environment(
    source: EnvSource, current: Callable[[], tuple[EnvRun, Mapping[str, Range]]], needs: Needs
) -> list[Finding]:
    """`current` opens it again, since a new process may find that it has changed."""
    try:
        worker = Worker(source)
        refresh(source, worker.spaces)
        check = _Check(worker, *current(), needs)
    except InputError as error:
        return [Finding("spaces", "failed", str(error))]
    checks: list[tuple[str, Callable[[], str], bool]] = [
        ("spaces", check.spaces, True),
        *([("pictures", check.pictures, False)] if worker.spaces.cameras else []),
        ("memory", check.memory, True),
        ("episodes", check.episodes, True),
        ("seeding", check.seeding, True),
        ("randomisation", check.randomisation, False),
        ("expert", check.expert, False),
        ("success signal", check.success_signal, False),
        ("safety signals", check.safety_signals, False),
        ("speed", check.speed, False),
    ]
    try:
        return list(findings(checks, str))
    finally:
        worker.pipe.close()


def machine_memory() -> int:
    """In bytes. A container may have less than its host."""
    limits = [psutil.virtual_memory().total]
    for file in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limits)


class _Check:
    def __init__(
        self, worker: Worker, run: EnvRun, ranges: Mapping[str, Range], needs: Needs
    ) -> None:
        self._worker, self._run, self._ranges, self._needs = worker, run, ranges, needs
        self._spaces, self._places = worker.spaces, worker.places
        self._scenes = with_reset_seeds(BLANK.drawn(ranges))
        self._few = self._scenes.take(slice(_FEW))
        self._ran: list[Attempt] = []
        self._seconds = 0.0

    def spaces(self) -> str:
        spaces = self._spaces
        for box in spaces.observations:
            if not box.is_image and math.prod(box.shape) > _WIDEST:
                raise CheckFailed(
                    f"{box.key} has the shape {box.shape}, too many numbers for a state. Give a "
                    "picture as uint8 (height, width, 3), or leave it out."
                )
        said = f"{spaces.width} numbers in and {len(spaces.low)} out, at {self._run.fps:g} Hz."
        if not np.isfinite(spaces.bounds).all():
            raise CheckWarning(f"{said} Its actions are unbounded, so robots get no limits.")
        return said

    def pictures(self) -> str:
        cameras = " and ".join(box.key for box in self._spaces.cameras)
        if not self._needs.reads_video:
            raise CheckWarning(
                f"The built-in policy ignores {cameras}, so the state must show all that the job "
                "needs. An external policy is shown the pictures, and its trainer gets their video."
            )
        return f"The external policy and its trainer get {cameras}."

    def memory(self) -> str:
        """From two copies, since the whole pool may not fit."""
        copies, first = self._worker.copies, self._resident()
        if copies > 1:
            self._worker.add_copy()
        each, machine = max(self._resident() - first, 0), machine_memory()
        pool = cores() * (first + (copies - 1) * each)
        said = (
            f"{first / 1e6:,.0f} MB for a process with one copy"
            + f", and {each / 1e6:,.0f} MB for each more" * (copies > 1)
            + f". {cores()} processes of {copies} take {pool / 1e9:.1f} of {machine / 1e9:.1f} GB."
        )
        if pool > machine / 2:  # training needs the rest
            advice = "Lower simulation.copies." if copies > 1 else "Run on fewer cores."
            raise (CheckFailed if pool > 0.9 * machine else CheckWarning)(f"{said} {advice}")
        return said

    def episodes(self) -> str:
        lengths = [len(one.episode) for one in (*self._idle, *self._random)]
        limit = self._run.max_steps
        if max(lengths) == 1:
            cause = "succeeds" if any(one.finished for one in self._idle) else "ends"
            raise CheckFailed(f"{self._places['step']}: every episode {cause} on its first step.")
        if limit in lengths and not (self._needs.has_limit or self._spaces.max_steps):
            raise CheckWarning(
                f"An episode ran for {limit:,} steps, where the flywheel cuts it. Truncate it "
                "when the job should be done, or set simulation.max_steps."
            )
        return f"They end within {max(lengths):,} steps, or {max(lengths) / self._run.fps:.1f} s."

    def seeding(self) -> str:
        """Backwards, each scene runs in another copy, after other scenes."""
        place = self._places["reset"]
        if _differ(self._random, self._attempts(self._randomly, _backwards(self._few))[::-1]):
            raise CheckFailed(
                f"{place}: the same seed and actions gave different episodes. Call "
                "super().reset(seed=seed), take random numbers from self.np_random, and reset all "
                "that a step changes."
            )
        # Only the reset's seed differs: the ranges and the actions are those of one scene.
        rows = np.zeros(len(BLANK), int)
        values = {name: each[rows] for name, each in self._scenes.values.items()}
        alike = Scenes(BLANK.seeds[rows], values | {RESET_SEED: self._scenes[RESET_SEED]})
        kinds = len({one.episode.id for one in self._attempts(self._randomly, alike, steps=3)})
        if kinds < 0.9 * len(alike):
            varied = kinds > 1 or any(low < high for low, high in self._ranges.values())
            raise (CheckWarning if varied else CheckFailed)(
                f"{place}: {len(alike)} seeds gave only {kinds} different scene{'s' * (kinds > 1)}"
                ", so a policy would be tested where it trained. Draw the scene from the seed."
            )
        return "A seed fixes an episode, whatever ran before it, and different seeds differ."

    def randomisation(self) -> str:
        if not self._ranges:
            raise CheckSkipped('It has no metadata["ranges"], so there is none to stress.')
        two, idle = self._scenes.take(slice(2)), []
        driver = Demonstrator() if self._run.source.expert else self._randomly
        for name, span in self._ranges.items():
            ends = []
            for value in widened(span, self._needs.widening):
                try:
                    ends.append(self._attempts(driver, two.with_values({name: np.full(2, value)})))
                except EnvError as error:
                    beyond = f"This was at {name} = {value:g}: tests go beyond its ranges."
                    raise EnvError(f"{error} {beyond}") from None
            if span[0] < span[1] and not _differ(*ends):
                idle.append(name)
        if idle:
            raise CheckWarning(
                f"{self._places['reset']}: from one end of its range to the other, nothing changed "
                f"with {', '.join(idle)}. Read it from `options`, or remove it."
            )
        return f"Each range changes what happens: {', '.join(self._ranges)}."

    def expert(self) -> str:
        if not self._run.source.expert:
            raise CheckSkipped(
                "It has none, so nothing is pretrained. The first policy trains on demonstrations: "
                "flywheel ingest PATH --set purpose=demonstration"
            )
        place, needs = self._places["expert"], self._needs
        ran = self._attempts(Demonstrator(), self._scenes)
        again = self._attempts(Demonstrator(), _backwards(self._few))[::-1]
        wins = sum(one.success for one in ran)
        said, rate = f"It succeeds in {wins} of {len(ran)} scenes", exact_rate(wins, len(ran))
        assert rate
        if rate.value < needs.success or not wins:
            raise (CheckFailed if rate.high < needs.success or not wins else CheckWarning)(
                f"{said}, and the policy that imitates it must reach {needs.success:.0%}. Mend it "
                f"at {place}, or lower evaluation.min_sim_success."
            )
        error = tuple(needs.action_noise * spread_of(ran))
        noisy = self._attempts(Demonstrator(self._run.fps, error), self._scenes.take(slice(16)))
        kept = sum(one.success for one in noisy)
        said += f", and in {kept} of {len(noisy)} with pretraining's noise."
        if kept < _LEAST_YIELD * len(noisy):
            raise (CheckWarning if kept else CheckFailed)(f"{said} Lower pretrain.wander.")
        if _differ(ran[:_FEW], again):
            raise CheckWarning(
                f"{said} The same scenes ran differently twice. One expert serves every copy, so "
                f"let its action depend on the observation alone, at {place}."
            )
        return said

    def success_signal(self) -> str:
        place = self._places["step"]
        if not {"success", "is_success"} & set(self._worker.signals()):
            raise CheckFailed(f'{place}: no step gave info["success"] or info["is_success"].')
        if (free := sum(one.success for one in self._idle)) > len(self._idle) / 2:
            raise CheckFailed(
                f"{place}: with every action zero, {free} of {len(self._idle)} scenes succeed. "
                "Tighten the rule."
            )
        at_once = [one.finished and len(one.episode) == 1 for one in self._ran]
        if (share := np.mean(at_once)) > 0.1:
            raise CheckWarning(
                f"{place}: {share:.0%} of episodes succeed on their first step, which flatters "
                "every policy. Start further from the goal."
            )
        if not any(one.success for one in self._ran):
            raise CheckWarning(f"{place}: it is given, but nothing shows that it can be true.")
        return "It is given, and doing nothing does not earn it."

    def safety_signals(self) -> str:
        if not (given := [one for one in self._worker.signals() if "success" not in one]):
            raise CheckSkipped("Its `info` has no collision, damage or near_miss to measure.")
        return f"Its `info` has {' and '.join(given)}."

    def speed(self) -> str:
        steps = [len(one.episode) for one in self._ran]
        rate = sum(steps) / self._seconds
        cycle_s = _EPISODES_A_CYCLE * self._needs.episodes * np.mean(steps) / rate / cores()
        said = (
            f"{rate:,.0f} steps a second on one core. A cycle simulates for roughly "
            f"{math.ceil(cycle_s / 60):,} min."
        )
        if cycle_s > _SLOW_S:
            raise CheckWarning(
                f"{said} Use Dask, or lower pretrain.episodes and evaluation.sim_episodes."
            )
        return said

    @cached_property
    def _idle(self) -> list[Attempt]:
        return self._attempts(None, self._few)

    @cached_property
    def _random(self) -> list[Attempt]:
        return self._attempts(self._randomly, self._few)

    def _randomly(self, scene: Scenes, rng: np.random.Generator) -> Drive:
        low, high = np.nan_to_num(self._spaces.bounds, posinf=1, neginf=-1)
        noise = drift(rng, len(low), self._run.fps, memory_s=1)

        def drive(meant: Floats, proposed: Floats) -> tuple[Floats, Floats, bool]:
            action = low + (high - low) * (0.5 + 0.5 * np.tanh(next(noise) / 2))
            return action, action, True

        return drive

    def _attempts(self, driver: Driver | None, scenes: Scenes, steps: int = 0) -> list[Attempt]:
        """Those that are cut to some `steps` say nothing of its speed or its success."""
        run = replace(self._run, driver=driver, max_steps=steps or self._run.max_steps)
        began = time.perf_counter()
        ran = run.on(self._worker, scenes)
        if not steps:
            self._ran += ran
            self._seconds += time.perf_counter() - began
        if broken := [one for one in ran if one.diverged]:
            episode = broken[0].episode
            culprit = "step" if np.isfinite(episode.action).all() else "expert"
            if not all(np.isfinite(one[0]).all() for one in episode.observations.values()):
                culprit = "reset"
            raise EnvError(
                f"{self._places[culprit]}: {culprit} gave NaN or infinity in {len(broken)} of "
                f"{len(ran)} episodes, in one of them by step {len(episode)}."
            )
        return ran

    def _resident(self) -> int:
        process = psutil.Process(self._worker.pipe.pid)
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))


def _backwards(scenes: Scenes) -> Scenes:
    return scenes.take(slice(None, None, -1))


def _differ(first: Sequence[Attempt], second: Sequence[Attempt]) -> bool:
    return any(
        (one.episode.id, *one[1:]) != (other.episode.id, *other[1:])
        for one, other in zip(first, second, strict=True)
    )
