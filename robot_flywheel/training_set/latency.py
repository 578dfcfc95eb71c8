"""Teaching a policy to allow for the site's latency.

An expert reacts to the present state, so with late commands it overshoots, and so does a policy
that copies it. The command that is sent now should be the one that it wants when that arrives.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from robot_flywheel.episodes.episode import Episode, Ints
from robot_flywheel.sim.cell import LATENCY
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.rollouts import Job, successes
from robot_flywheel.simulators.simulator import Simulator

_SCENES, _COSTLY = 100, 0.1
"""The share of scenes that latency must cost the expert."""


def lead_in(simulator: Simulator, scenes: Scenes) -> Ints:
    """(N,) steps. None where the expert copes, since people's actions are not moved to match."""
    return _latency(scenes) * latency_defeats_expert(simulator)


def without_latency(scenes: Scenes, lead: Ints) -> Scenes:
    return scenes.with_values({LATENCY: np.zeros(len(scenes))}) if lead.any() else scenes


def sent_early(episode: Episode, lead: int) -> Episode:
    """Each frame has the action of `lead` frames later, or the last one."""
    later = np.minimum(np.arange(len(episode)) + lead, len(episode) - 1)
    return replace(episode, action=episode.action[later]) if lead else episode


@lru_cache(2)
def latency_defeats_expert(simulator: Simulator) -> bool:
    """Never in the plain simulator, for which it was written."""
    if not (simulator.is_calibrated and simulator.has_expert):
        return False
    scenes = simulator.draw(Scenes.numbered(_SCENES, "latency"))
    if not (lead := _latency(scenes)).any():
        return False

    def failure_rate(given: Scenes) -> float:
        (succeeded,) = successes([Job(simulator.expert(), given)], "Testing the latency")
        return 1 - float(succeeded.mean())

    late = failure_rate(scenes)
    return late >= _COSTLY and late - failure_rate(without_latency(scenes, lead)) >= _COSTLY


def _latency(scenes: Scenes) -> Ints:
    return np.rint(scenes.values.get(LATENCY, np.zeros(len(scenes)))).astype(int)
