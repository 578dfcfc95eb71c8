"""The calibrated simulator's expert allows for the site's latency."""

import numpy as np
import pytest

from robot_flywheel.calibration.record import Calibration
from robot_flywheel.config.settings import Settings, SimulationSettings
from robot_flywheel.simulators.simulator import open_simulator
from robot_flywheel.training_set.latency import latency_defeats_expert
from robot_flywheel.training_set.sim_data import expert_episodes
from tests.envs import point
from tests.envs.support import opened


def settings_of(simulator):
    settings = Settings(name="test", **simulator.project_settings())
    return settings.but(pretrain=settings.pretrain.but(episodes=8, wander=0))


def with_latency(simulator, steps):
    ranges = {"latency_steps": (steps, steps)}
    found = Calibration(cell=simulator.fingerprint, robots={}, shown=(), ranges=ranges, usual={})
    return simulator.calibrated(found, settings_of(simulator).calibration)


def test_each_command_is_the_one_that_the_expert_wants_when_it_arrives():
    twin = with_latency(opened("bare"), 6)
    episodes = expert_episodes(twin, settings_of(twin), 0)
    assert len(episodes) == 8
    for one in episodes:
        wanted = np.array(list(map(point.expert, one.observations["observation.state"])))
        assert one.action[:-6] == pytest.approx(wanted[6:], abs=1e-6)
        assert not np.allclose(one.action, wanted, atol=0.1)


def test_an_expert_that_copes_is_copied_as_it_is():
    twin = with_latency(opened("bare"), 1)
    one, *_ = expert_episodes(twin, settings_of(twin), 0)
    wanted = list(map(point.expert, one.observations["observation.state"]))
    assert one.action == pytest.approx(np.array(wanted), abs=1e-6)


@pytest.mark.parametrize(("steps", "defeats"), [(0, False), (1, False), (4, True)])
def test_only_a_latency_that_makes_the_expert_fail_matters(steps, defeats):
    twin = with_latency(open_simulator(SimulationSettings(cell="pick-place")), steps)
    assert latency_defeats_expert(twin) is defeats
