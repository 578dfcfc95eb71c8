"""Calibration of simulators that can only be run. The fit is never told the site's faults."""

from functools import partial

import cloudpickle
import numpy as np
import pytest

from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.distortion.aim import _ends
from robot_flywheel.calibration.fit_ranges import fleet_of
from robot_flywheel.calibration.gaps import gaps_between
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import SiteLogs
from robot_flywheel.sim.distortion import RegionalBias, bias_at
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.kinds.gymnasium import open_env
from tests.calibration.distorted_sites import Scripted, logs_of
from tests.envs import point
from tests.seams.reach import STATE, Reach

SETTINGS = CalibrationSettings()
FAULTS = {"action_delay_steps": 2, "action_gain": (0.7, 1.2), "observation_noise": {2: 0.01}}


@pytest.fixture(scope="module")
def env():
    file = point.__file__
    return open_env({"cell": f"gymnasium:{file}:bare", "expert": f"{file}:expert"})


def fit(simulator, logs, earlier=None):
    calibration, report = simulator.calibrate(logs, earlier, SETTINGS, 100)
    stored = Calibration.model_validate_json(calibration.model_dump_json())
    return stored, report, {name: low for name, (low, _) in stored.ranges.items()}


@pytest.fixture(scope="module")
def faulty(env):
    logs = logs_of(env, point.expert, FAULTS, 100)
    return logs, *fit(env, logs)


def test_delay_gain_and_noise_are_found_and_nothing_else(env, faulty):
    _, _, report, found = faulty
    truth = {"latency_steps": 2, "observation_noise.2": 0.01}
    truth |= {"action_gain.0": 0.7, "action_gain.1": 1.2}
    assert report.adopted and found == pytest.approx(truth, rel=0.15)
    assert found["action_gain.1"] == pytest.approx(1.2, abs=0.01)
    gaps = gaps_between(env.ranges, fleet_of(report.robots))
    assert {gap.name: gap.covered for gap in gaps} == dict.fromkeys(truth, False)
    assert "cannot determine observation_bias.0" in " ".join(report.notes())


def test_a_site_with_no_fault_has_none_and_one_that_is_mended_loses_its_own(env, faulty):
    logs = logs_of(env, point.expert, {}, 100, corrections=20)
    _, report, found = fit(env, logs)
    assert not (report.adopted or found or report.robots["arm"])
    _, report, found = fit(env, logs, earlier=faulty[1])
    assert report.adopted and not found


def test_a_fit_that_validation_does_not_bear_out_is_not_adopted(env, faulty):
    sound = logs_of(env, point.expert, {}, 100, episodes=12).validation
    _, report, found = fit(env, faulty[0]._replace(validation=sound))
    assert not (report.adopted or found)


def test_the_calibrated_environment_is_like_the_site_but_its_expert_sees_the_truth(env, faulty):
    calibration = faulty[1].but(ranges=faulty[1].ranges | {"observation_bias.3": (0.3, 0.3)})
    twin = env.calibrated(calibration, SETTINGS)
    scenes = twin.draw(Scenes.numbered(8, 100))
    assert twin.is_calibrated and not env.is_calibrated
    for one in twin.expert()(scenes):
        seen, action = one.episode.observations[STATE], one.episode.action
        assert np.diff(seen[:4, 0]) == pytest.approx([0, 0, 0.07 * action[0, 0]], abs=0.002)
        assert action[:, 1] == pytest.approx(
            np.clip(5 * (seen[:, 3] - 0.3 - seen[:, 1]), -1, 1), abs=1e-4
        )


def homing(seen):
    return -seen / 2


def reach_logs(site, people=0):
    def ran(rollout, count, name):
        return [one.episode for one in rollout(site.draw(Scenes.numbered(count, 100, name)))]

    logged = list(map(LoggedEpisode, ran(site.rollout(partial(Scripted, homing)), 60, "site")))
    driven = ran(site.expert(), people, "people") if people else []
    for one in driven:
        one.takeover[:] = True
    return SiteLogs({"arm": logged[12:]}, logged[:12], [], {"arm": driven})


def reach(**ranges):
    simulator = Reach.open("0.1", None, None)
    simulator.ranges = Reach.ranges | ranges
    return simulator


def constant(values):
    return {name: (value, value) for name, value in values.items()}


def test_a_simulator_with_only_a_rollout_is_calibrated_too():
    truth = {"latency_steps": 1, "action_gain.1": 0.8}
    site = reach().distorted(constant(truth))
    calibration, _, found = fit(reach(), reach_logs(site))
    assert found == pytest.approx(truth, rel=0.01)

    twin = cloudpickle.loads(cloudpickle.dumps(reach().calibrated(calibration, SETTINGS)))
    (attempt,) = twin.rollout(partial(Scripted, homing))(twin.draw(Scenes.numbered(1, 100)))
    seen, action = attempt.episode.observations[STATE], attempt.episode.action
    assert action == pytest.approx(homing(seen))
    assert np.diff(seen, axis=0)[1:] == pytest.approx(action[:-2] * [1, 0.8], abs=0.005)


def test_a_bias_and_its_region_are_found_from_where_people_aim():
    truth = {"observation_bias.0": 0.1, RegionalBias(0, 1, True, 0.5).name: -0.2}
    logs = reach_logs(reach().distorted(constant(truth)), people=40)
    calibration, _, found = fit(reach(), logs)
    assert fit(reach(), reach_logs(reach(), people=20), calibration)[2] == {}
    for first in np.array([(0, -0.9), (0.5, 0.3), (0, 0.7)]):
        assert bias_at(found, first) == pytest.approx(bias_at(truth, first), abs=0.03)

    _, report, found = fit(reach(), logs._replace(driven={}))
    assert not found and "observation_bias.0" in report.unmeasured


def test_a_sensor_that_is_biased_in_a_region_keeps_an_uncertain_bias_elsewhere():
    starts = np.linspace(0, 1, 30)[:, None]
    scatter = np.resize([-0.02, 0, 0.02], (30, 1))

    def found(more):
        shifts = 0.009 + scatter + more * (starts > 0.7)
        ends = _ends(starts, np.stack([shifts] * 4), np.array([0]), (0, 0.7), np.array([0.001]))
        return ends["observation_bias.0"].value

    assert found(more=0.1) == pytest.approx(0.009, abs=0.005)
    assert found(more=0) == 0


def test_a_shift_in_where_things_start_is_no_bias():
    _, report, found = fit(reach(), reach_logs(reach(x=(-0.6, 1.4)), people=40))
    assert not (report.adopted or found or report.unmeasured)
