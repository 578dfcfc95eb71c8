"""Running a simulator's rollouts on every core, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from robot_flywheel import progress
from robot_flywheel.episodes.episode import Mask
from robot_flywheel.sim import divergence
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.rollout import cores, shards
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.cluster import has_cluster, on_workers
from robot_flywheel.simulators.simulator import Rollout

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Job(NamedTuple):
    rollout: Rollout
    scenes: Scenes


def roll_out(rollout: Rollout, scenes: Scenes, description: str) -> list[Attempt]:
    attempts: list[Attempt] = []
    with progress.bar(description, len(scenes)) as advance:
        for shard in _spread(rollout, shards(scenes)):
            attempts += shard
            advance(len(shard))
    divergence.tally(one.diverged for one in attempts)
    return attempts


def successes(jobs: Sequence[Job], description: str) -> list[Mask]:
    """Success by scene for each job. Small jobs are one shard each, so they run side by side."""
    pieces = [Job(job.rollout, shard) for job in jobs for shard in shards(job.scenes)]
    sizes, outcomes = [len(job.scenes) for job in jobs], []
    with progress.bar(description, sum(sizes)) as advance:
        for good, diverged in _spread(_outcomes, pieces):
            outcomes += good
            divergence.tally(diverged)
            advance(len(good))
    return np.split(np.array(outcomes), np.cumsum(sizes)[:-1])


def _outcomes(job: Job) -> tuple[list[bool], list[bool]]:
    attempts = job.rollout(job.scenes)
    return [one.success for one in attempts], [one.diverged for one in attempts]


def _spread(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    with ThreadPoolExecutor(cores()) as pool:
        yield from (on_workers if has_cluster() else pool.map)(function, items)
