"""Logs of a simulated site around a Gymnasium environment, whose faults the fit is not told."""

from functools import partial

import numpy as np

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.site_logs import SiteLogs
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.faults.environment import EnvFaults, FaultyEnv
from robot_flywheel.sim_site.operators import Operator, Operators

CREW = Operators(
    [
        Operator(name="one", reaction_s=(0.15, 0.25), tremor=1),
        Operator(name="two", reaction_s=(0.2, 0.35), tremor=1.5),
    ]
)


class Scripted:
    """An expert's script as a policy, so it acts on the distorted observation."""

    def __init__(self, script, scale=1):
        self.script, self.scale = script, scale

    def reset(self, mask):
        pass

    def act(self, observations):
        seen = observations["observation.state"].astype(float)
        return Decision(self.scale * np.array(list(map(self.script, seen))), np.ones(len(seen)))


def logs_of(env, script, faults, seed, episodes=60, corrections=0):
    """Operators take over from a timid policy, which they would do at a site with no fault too."""
    site = FaultyEnv(env, EnvFaults(**faults))

    def run(count, name, scale=1, operators=None):
        scenes = site.draw(Scenes.numbered(count, seed, name))
        return site.run(partial(Scripted, script, scale), scenes, operators)

    logged = [LoggedEpisode(one.episode) for one in run(episodes, "site")]
    driven = [one.episode for one in run(corrections, "corrections", 0.5, CREW)]
    return SiteLogs({"arm": logged[12:]}, logged[:12], [], {"arm": driven})
