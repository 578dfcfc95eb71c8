"""Demonstrations from a cell's scripted expert."""

from dataclasses import dataclass

import numpy as np

from robot_flywheel.episodes.episode import Floats
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.rollout import Intervention, Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.world import World


@dataclass(frozen=True)
class Expert:
    """Drives with a wandering error but records what it meant, so the data shows recoveries."""

    wander: Floats | float = 0.0
    """The error's standard deviation, in each action's unit."""

    def __call__(self, cell: Cell, world: World, proposed: Floats) -> Intervention:
        meant = cell.expert(world)
        level = world.scenes.uniform("wander")[:, None] * self.wander
        error = level * drift(world, "expert", meant.shape[1])
        return Intervention(meant + error, meant, np.ones(len(world), bool))


def coach(cell: Cell, world: World, proposed: Floats) -> Intervention:
    """Lets the policy drive for stretches, and records what the expert would have done.

    An expert alone never hesitates, so its data does not say what to do after hesitating.
    """
    return coached(world, cell.expert(world), proposed)


def coached(world: World, meant: Floats, proposed: Floats) -> Intervention:
    helping = drift(world, "coach", 1, memory_s=0.5) > 0.5
    return Intervention(np.where(helping, meant, proposed), meant, np.ones(len(world), bool))


def drift(world: World, name: str, width: int, memory_s: float = 0.25) -> Floats:
    """(B, width) noise of unit variance that changes as slowly as a hand does."""
    keep = np.exp(-world.dt / memory_s)
    fresh = world.noise(f"drift/{name}", width)
    last = world.memory.get(f"drift/{name}")
    now = fresh if last is None else keep * last + np.sqrt(1 - keep**2) * fresh
    world.memory[f"drift/{name}"] = now
    return now


def demonstrator(cell: Cell, wander: float) -> Run:
    """The expert, erring by up to `wander` times the spread of its own actions."""
    # Spread within an episode: a setting that the expert holds steady is not shaken.
    spread = np.mean([actions.std(axis=0) for actions in _calm(cell)], axis=0)
    return Run(cell, intervener=Expert(wander * spread))


def expert_spread(cell: Cell) -> Floats:
    """(n,) the standard deviation of each of the expert's actions, over all frames."""
    return np.vstack(_calm(cell)).std(axis=0)


def _calm(cell: Cell) -> list[Floats]:
    attempts = Run(cell, intervener=Expert()).shard(cell.draw(Scenes.numbered(16, "spread")))
    still = np.zeros_like(attempts[0].episode.action)
    return [one.episode.action for one in attempts if not one.diverged] or [still]
