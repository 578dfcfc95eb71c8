"""The loop's fit of joints and actuators. The "site" is a model that it is not shown."""

import cloudpickle
import numpy as np
import pytest

from robot_flywheel.calibration import fit_cell
from robot_flywheel.calibration.cell_replay import LoggedEpisode
from robot_flywheel.calibration.cell_wiring import wire_cell
from robot_flywheel.calibration.fit_joints import fit_joints
from robot_flywheel.calibration.record import Calibration
from robot_flywheel.calibration.settings import CalibrationSettings
from robot_flywheel.calibration.site_logs import SiteLogs
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.cells.scaffold import cell_around
from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.sim.demonstrate import Expert
from robot_flywheel.sim.rollout import Intervention, Run, staged
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.simulators.simulator import open_simulator
from tests.calibration.mjcf_robots import GIVEN, TRUE, arm, waves

SETTINGS = CalibrationSettings(episodes_per_robot=8)
LATE = {"latency_steps": (2, 2), "mass_scale": (1, 1)}


def around(folder, xml, ranges=None):
    """The simulator that `flywheel init` makes from a model."""
    folder.mkdir(exist_ok=True)
    (folder / "arm.xml").write_text(xml)
    (folder / "arm.py").write_text(cell_around(folder / "arm.xml", folder))
    return open_simulator(SimulationSettings(cell="arm.py", ranges=ranges or {}), folder)


def waving(simulator, first=100, count=8):
    commands = np.array([waves(seed, 5)[::2] for seed in range(first, first + count)])

    def intervener(cell, world, proposed):
        action = commands[:, world.step]
        return Intervention(action, action, np.zeros(count, bool), world.step == 50)

    ran = Run(simulator.cell, intervener=intervener)(simulator.draw(Scenes.numbered(count, first)))
    return [LoggedEpisode(one.episode) for one in ran]


def distance(simulator, site):
    ours, theirs = (
        np.array([one.episode.observations["observation.state"] for one in waving(each, 300)])
        for each in (simulator, site)
    )
    return (ours - theirs).std()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arms")
    site, simulator = around(folder / "site", arm(TRUE), LATE), around(folder / "ours", arm(GIVEN))
    logs = SiteLogs({"robot": waving(site)}, waving(site, 200), [])
    return site, simulator, logs, *simulator.calibrate(logs, None, SETTINGS, 0)


def test_the_calibrated_simulator_runs_the_fitted_model(fitted):
    site, simulator, _, calibration, report = fitted
    assert report.adopted and report.model_adopted
    found = report.parameters["robot"]
    assert found["a.gain"].value == pytest.approx(14, rel=0.1)
    assert found["Shoulder.friction"].value == pytest.approx(0.12, rel=0.15)
    assert calibration.models["robot"].latency_steps == 2

    stored = Calibration.model_validate_json(calibration.model_dump_json())
    twin = cloudpickle.loads(cloudpickle.dumps(simulator.calibrated(stored, SETTINGS)))
    ranges_alone = simulator.calibrated(stored.but(models={}), SETTINGS)
    assert distance(twin, site) < distance(ranges_alone, site) / 2
    assert distance(twin, site) < distance(simulator, site) / 5


def test_a_model_that_predicts_validation_episodes_worse_is_not_adopted(fitted):
    _, simulator, logs, _, _ = fitted
    calibration, report = simulator.calibrate(
        logs._replace(validation=waving(simulator, 200)), None, SETTINGS, 0
    )
    assert report.parameters and not (report.model_adopted or calibration.models)


def test_an_earlier_model_stays_in_use_through_a_cycle_that_fits_none(fitted, monkeypatch):
    _, simulator, logs, earlier, first = fitted
    monkeypatch.setattr(fit_cell, "fit_joints", lambda *_: [])
    calibration, report = simulator.calibrate(logs, earlier, SETTINGS.but(residual=True), 0)
    assert calibration.models == earlier.models
    assert report.validation_error["before"] == pytest.approx(first.validation_error["model"])


def test_a_cell_that_randomises_nothing_is_fitted_too(fitted, tmp_path):
    site, _, logs, _, _ = fitted
    fixed = around(tmp_path, arm(GIVEN), {"latency_steps": (0, 0), "mass_scale": (1, 1)})
    calibration, _ = fixed.calibrate(logs, None, SETTINGS, 0)
    assert distance(fixed.calibrated(calibration, SETTINGS), site) < distance(fixed, site) / 5


def test_each_scene_gets_one_robots_model_with_its_latency(fitted):
    _, simulator, _, calibration, _ = fitted
    slow = calibration.models["robot"].but(latency_steps=5, fields={"dof_damping": {0: 9.0}})
    fleet = calibration.but(models=calibration.models | {"slow": slow})
    twin = simulator.calibrated(fleet, SETTINGS)
    scenes = twin.draw(Scenes.numbered(100, "fleet"))
    is_slow = staged(twin.cell, scenes).physics.expand("dof_damping")[:, 0] == 9
    assert 30 < is_slow.sum() < 70
    assert np.array_equal(scenes["latency_steps"], np.where(is_slow, 5, 2))


def test_a_delay_that_the_model_has_is_not_added_again(tmp_path):
    xml = (
        arm(TRUE).replace('joint="', 'delay="0.0999" nsample="21" joint="').replace(' name="b"', "")
    )
    site = around(tmp_path, xml, LATE | {"latency_steps": (1, 1)})
    ((_, model, _),) = fit_joints(site.cell, {"robot": waving(site)}, 8)
    assert model.latency_steps == 1


def test_a_robot_that_never_moves_gets_no_model(fitted):
    def resting(cell, world, proposed):
        return Intervention(proposed, proposed, np.zeros(len(world), bool))

    cell = fitted[1].cell
    ran = Run(cell, intervener=resting)(cell.draw(Scenes.numbered(8, "rest")))
    assert not list(fit_joints(cell, {"robot": [LoggedEpisode(one.episode) for one in ran]}, 8))


@pytest.mark.parametrize("name", ["pick-place", "peg-insert"])
def test_a_cell_whose_channels_are_not_its_actuators_and_joints_is_not_wired(name):
    assert wire_cell(load_cell(name)) is None


def test_the_so101s_sticky_joints_are_found_and_the_cube_is_not_blamed_on_the_gripper():
    site = site_for("so101").cell_in(1)
    ran = Run(site, intervener=Expert())(site.draw(Scenes.numbered(12, "site")))
    fleet = {"robot": [LoggedEpisode(one.episode) for one in ran]}
    ((_, model, found),) = fit_joints(load_cell("so101"), fleet, 12)
    assert found["elbow_flex.friction"].value == pytest.approx(0.484, rel=0.2)
    assert model.latency_steps == 1
    assert [list(rows) for rows in model.fields.values()] == [[0, 1, 2, 3, 4]] * len(model.fields)
