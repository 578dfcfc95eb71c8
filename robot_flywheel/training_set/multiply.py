"""Making many simulated episodes from the few that people drove."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Episode
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.cell import Cell
from robot_flywheel.sim.divergence import DIVERGED
from robot_flywheel.sim.follow import DemonstrationFollower
from robot_flywheel.sim.rollout import Run
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim.sources import Source
from robot_flywheel.simulators.rollouts import roll_out


class Yield(Frozen):
    episode: str
    attempts: int
    successes: int


class Yields(Frozen):
    format_version: int = 1
    sources: tuple[Yield, ...]
    failures: dict[str, int]
    """By failure mode, commonest first."""

    @property
    def attempts(self) -> int:
        return sum(one.attempts for one in self.sources)


class Multiplied(NamedTuple):
    episodes: list[Episode]
    """The successes."""
    yields: Yields


def multiply(
    cell: Cell, sources: Sequence[Source], attempts: int, settings: Settings, *seed: object
) -> Multiplied:
    follower = DemonstrationFollower(cell, sources, settings.pretrain.demonstrations.wander)
    scenes = cell.draw(Scenes.numbered(attempts, *seed, "multiply"))
    ran = roll_out(Run(cell, intervener=follower).shard, scenes, "Multiplying in simulation")
    which, good = follower.source_of(scenes), np.array([one.success for one in ran])
    modes, counts = np.unique(
        [DIVERGED if one.diverged else cell.failure_mode(one) for one in ran if not one.success],
        return_counts=True,
    )
    yields = Yields(
        sources=[
            Yield(episode=one.name, attempts=sum(which == at), successes=sum(good[which == at]))
            for at, one in enumerate(sources)
        ],
        failures={str(modes[at]): counts[at] for at in np.argsort(-counts, kind="stable")},
    )
    return Multiplied([one.episode for one in ran if one.success], yields)


def coached_episodes(
    cell: Cell, sources: Sequence[Source], weights: bytes, settings: Settings, seed: int
) -> list[Episode]:
    """The demonstrations' answers in the states that this ONNX policy gets itself into.

    Unlike an expert's, they are only vouched for where the episode succeeds.
    """
    scenes = cell.draw(Scenes.numbered(settings.pretrain.attempts // 3 + 1, seed, "coach"))
    policy = partial(OnnxPolicy, weights, real=cell.like_the_site)
    run = Run(cell, policy, DemonstrationFollower(cell, sources).as_coach())
    return [
        one.episode for one in roll_out(run.shard, scenes, "Coaching in simulation") if one.success
    ]
