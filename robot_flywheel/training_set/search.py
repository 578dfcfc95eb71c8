"""Exploring in the calibrated simulator, where failure is free, to do better than its expert."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from robot_flywheel.config.settings import Settings
from robot_flywheel.episodes.episode import Floats, Origin
from robot_flywheel.exploration.deviation import deviation_of
from robot_flywheel.robot.perturbation import draw_offsets, with_offsets
from robot_flywheel.robot.release import Release
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.rollout import SHARD_SIZE
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import roll_out
from robot_flywheel.simulators.simulator import MakePolicy, Simulator
from robot_flywheel.training_set.data import TrainingData
from robot_flywheel.training_set.improved import improved
from robot_flywheel.training_set.samples import Sample
from robot_flywheel.training_set.sim_data import simulated_samples

_FEWEST_OUTCOMES, _FEWEST_FAILURES = 50, 0.05
_REPRODUCED = 0.5
"""Of the site's failure rate. A simulator that fails less lacks the cause, and would only teach
the policy to stay as it is."""


def searched_samples(
    simulator: Simulator, settings: Settings, seed: int, data: TrainingData, start: Release
) -> list[Sample]:
    """The policy's successes with the best offsets, and the expert's as often as the policy fails.

    Nothing, unless `start` fails in the calibrated simulator about as often as at the site.
    """
    at_site, chosen = _failure_rate(data, start), settings.calibration
    if at_site < _FEWEST_FAILURES or not data.calibration:
        return []
    policy = partial(OnnxPolicy, start.weights, real=True)
    usual = simulator.calibrated(data.calibration, chosen.but(aimed_share=0))
    count = min(SHARD_SIZE, settings.pretrain.episodes)
    plain = roll_out(usual.rollout(policy), usual.draw(Scenes.numbered(count, seed)), "Searching")
    failures = float(np.mean([not one.success for one in plain]))
    if failures < max(_REPRODUCED * at_site, _FEWEST_FAILURES):
        return []

    plain = [one for one in plain if not one.diverged]
    size = settings.exploration.size
    deviation = deviation_of([one.episode for one in plain], settings.channels, size, failures)
    twin = simulator.calibrated(data.calibration, chosen)
    scenes = twin.draw(Scenes.numbered(settings.pretrain.episodes, seed, "search"))
    tried = roll_out(partial(_perturbed, twin, policy, deviation), scenes, "Searching")
    attempts = [one for one in (*plain, *tried) if not one.diverged]
    success = np.array([one.success for one in attempts], bool)
    episodes = [one.episode for one in attempts]
    better = improved(episodes, success, np.ones_like(success), settings.channels.fps)
    shown = math.ceil(failures * chosen.repaired_share * settings.pretrain.episodes)
    fewer = settings.but(pretrain=settings.pretrain.but(episodes=shown))
    samples = [Sample.whole(one, "improved") for one in better]
    return samples and [*samples, *simulated_samples(twin, fewer, seed, data, start)]


def _failure_rate(data: TrainingData, release: Release) -> float:
    """In production. It is 0 with too few outcomes to tell."""
    table = data.catalogue.table
    ran = table["purpose"].eq("production") & table["release"].eq(release.manifest.version)
    known = [data.outcomes[one] for one in table.index[ran.fillna(False)] if one in data.outcomes]
    return 1 - float(np.mean(known)) if len(known) >= _FEWEST_OUTCOMES else 0


def _perturbed(
    simulator: Simulator, policy: MakePolicy, deviation: Floats, scenes: Scenes
) -> list[Attempt]:
    offsets = draw_offsets(deviation, len(scenes), np.random.default_rng(scenes.seeds))
    attempts = simulator.rollout(with_offsets(policy, offsets, simulator.channels.fps))(scenes)
    return [
        one._replace(episode=replace(one.episode, origin=Origin(perturbation=offset)))
        for one, offset in zip(attempts, offsets.tolist(), strict=True)
    ]
