"""The rollouts that several stages need."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from robot_flywheel import progress
from robot_flywheel.episodes.episode import Episode, Mask
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import InputError
from robot_flywheel.evaluation.rates import Rate, auroc, exact_rate
from robot_flywheel.models.frames import Frames, frames_of
from robot_flywheel.project.settings import Settings
from robot_flywheel.robot.release import Release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim import divergence
from robot_flywheel.sim.cell import Attempt, Cell
from robot_flywheel.sim.demonstrate import coach, demonstrator
from robot_flywheel.sim.rollout import Run, cores, shards
from robot_flywheel.sim.scenes import Scenes, widened
from robot_flywheel.tasks.cluster import has_cluster, on_workers


class Score(NamedTuple):
    success: Rate
    figures: dict[str, float]
    succeeded: Mask
    """By scene."""


class Job(NamedTuple):
    run: Run
    scenes: Scenes


def roll_out(run: Run, scenes: Scenes, description: str) -> list[Attempt]:
    with progress.bar(description, len(scenes)) as advance:
        if not has_cluster():
            return run(scenes, on_shard=advance)
        attempts: list[Attempt] = []
        for shard in on_workers(run.shard, shards(scenes)):
            attempts += shard
            advance(len(shard))
        divergence.tally(one.diverged for one in attempts)
        return attempts


def successes(jobs: Sequence[Job], description: str) -> list[Mask]:
    """Success by scene for each job. Small jobs are one shard each, so they run side by side."""
    pieces = [Job(job.run, shard) for job in jobs for shard in shards(job.scenes)]
    sizes, outcomes = [len(job.scenes) for job in jobs], []
    with progress.bar(description, sum(sizes)) as advance, ThreadPoolExecutor(cores()) as pool:
        for good, diverged in (on_workers if has_cluster() else pool.map)(_outcomes, pieces):
            outcomes += good
            divergence.tally(diverged)
            advance(len(good))
    return np.split(np.array(outcomes), np.cumsum(sizes)[:-1])


def _outcomes(job: Job) -> tuple[list[bool], list[bool]]:
    attempts = job.run.shard(job.scenes)
    return [one.success for one in attempts], [one.diverged for one in attempts]


def expert_episodes(cell: Cell, settings: Settings, seed: int) -> list[Episode]:
    """The expert's successes. A site may be beyond it, but its own cell may not."""
    scenes = cell.draw(Scenes.numbered(settings.pretrain.episodes, seed))
    attempts = roll_out(demonstrator(cell, settings.pretrain.wander), scenes, "Simulating")
    if not (cell.like_the_site or any(one.success for one in attempts)):
        diverged = sum(one.diverged for one in attempts)
        advice = divergence.told(diverged, len(scenes)) if diverged else "Narrow simulation.ranges."
        raise InputError(
            f"The expert of {cell.name} failed in all {len(scenes)} scenes. {advice} Then start "
            "the cycle again with `flywheel cancel`."
        )
    return [one.episode for one in attempts if one.success]


def expert_coaching(cell: Cell, weights: bytes, settings: Settings, seed: int) -> list[Episode]:
    """The expert's answers in the states that this ONNX policy gets itself into."""
    scenes = cell.draw(Scenes.numbered(settings.pretrain.episodes // 3 + 1, seed, "coach"))
    run = Run(cell, partial(OnnxPolicy, weights, real=cell.like_the_site), coach)
    attempts = roll_out(run, scenes, "Coaching in simulation")
    return [one.episode for one in attempts if not one.diverged]


def all_frames(episodes: Sequence[Episode], settings: Settings) -> Frames:
    """Of one episode or more, each frame weighing the same."""
    frames = frames_of(
        ((one, np.ones(len(one))) for one in episodes), settings.channels, settings.pretrain.context
    )
    assert frames
    return frames


def score_in_simulation(cell: Cell, policy: Callable[[], Policy], settings: Settings) -> Score:
    """On the same scenes for every release, none of which is trained on."""
    return _score("score", cell, policy, settings)


def score_on(stream: str, cell: Cell, weights: bytes, settings: Settings) -> Score:
    """An ONNX policy as it would be deployed, on the scenes of that name."""
    return _score(stream, cell, partial(OnnxPolicy, weights), settings)


def _score(stream: str, cell: Cell, policy: Callable[[], Policy], settings: Settings) -> Score:
    scenes = cell.draw(Scenes.numbered(settings.evaluation.sim_episodes, settings.seed, stream))
    attempts = roll_out(Run(cell, policy), scenes, "Scoring in simulation")
    success = exact_rate(sum(one.success for one in attempts), len(attempts))
    assert success is not None
    rates = {
        f"{event}_rate": float(np.mean([getattr(one, event) for one in attempts]))
        for event in ("damage", "collision", "near_miss", "diverged")
    }
    return Score(success, rates, np.array([one.success for one in attempts]))


def confidence_auroc(cell: Cell, release: Release, settings: Settings) -> tuple[float | None, int]:
    """How well the lowest confidence in an episode predicts failure, and how many failed.

    A good policy hardly fails where it was trained, so these scenes come from ranges twice as
    wide, as far as that keeps each value's sign.
    """
    harder = type(cell)({name: widened(span, 0.5) for name, span in cell.ranges.items()})
    scenes = harder.draw(Scenes.numbered(settings.evaluation.sim_episodes, settings.seed, "wider"))
    attempts = roll_out(Run(harder, release.deployed_in_simulation), scenes, "Checking confidence")
    attempts = [one for one in attempts if not one.diverged]
    failed = np.array([not one.success for one in attempts], bool)
    doubt = np.array([-np.min(one.episode.confidence) for one in attempts])  # type: ignore[arg-type]
    return auroc(doubt, failed), int(failed.sum())
