"""An environment's expert at the controls: demonstrating, or coaching a policy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from robot_flywheel.envs.rollout import Drive, EnvRun
from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes

_SAMPLE = 16


def drift(
    rng: np.random.Generator, width: int, fps: float, memory_s: float = 0.25
) -> Iterator[Floats]:
    """Noise of unit variance that changes as slowly as a hand does."""
    keep, now = np.exp(-1 / (fps * memory_s)), rng.standard_normal(width)
    while True:
        yield now
        now = keep * now + np.sqrt(1 - keep**2) * rng.standard_normal(width)


@dataclass(frozen=True)
class Demonstrator:
    """Drives with a wandering error but records what it meant, so the data shows recoveries."""

    fps: float = 1
    error: tuple[float, ...] = ()
    """Its largest standard deviation, in each action's unit."""

    def __call__(self, scene: Scenes, rng: np.random.Generator) -> Drive:
        if not self.error:
            return lambda meant, _: (meant, meant, True)
        level, noise = rng.random() * np.array(self.error), drift(rng, len(self.error), self.fps)
        return lambda meant, _: (meant + level * next(noise), meant, True)


@dataclass(frozen=True)
class Coach:
    """Lets the policy drive for stretches, and records what the expert would have done."""

    fps: float

    def __call__(self, scene: Scenes, rng: np.random.Generator) -> Drive:
        mood = drift(rng, 1, self.fps, memory_s=0.5)
        return lambda meant, proposed: (meant if next(mood) > 0.5 else proposed, meant, True)


@lru_cache(8)
def expert_spread(run: EnvRun) -> Floats:
    expert = replace(run, driver=Demonstrator(), films=False)
    return spread_of(expert.shard(Scenes.numbered(_SAMPLE, "spread")))


def spread_of(attempts: Sequence[Attempt]) -> Floats:
    """(n,) the standard deviation of each action, within an episode."""
    return np.mean([np.nan_to_num(one.episode.action).std(axis=0) for one in attempts], axis=0)
