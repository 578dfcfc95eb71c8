import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from robot_flywheel.calibration import fit_cell
from robot_flywheel.catalogue.project_data import CALIBRATION, ProjectData, batch_of
from robot_flywheel.cells.registry import load_cell
from robot_flywheel.cli.main import app
from robot_flywheel.errors import InputError
from robot_flywheel.stage.context import Context
from robot_flywheel.state.project import Project
from robot_flywheel.tasks import calibrate
from tests.support import flywheel, refreeze

SHAPE = load_cell("pick-place").shape


def gaps(folder, *more):
    return CliRunner().invoke(
        app, ["gaps", "--project", str(folder), *more], catch_exceptions=False
    )


def test_the_demo_finds_the_worn_pads_and_tries_training_on_them(quick_demo):
    report = json.loads(gaps(quick_demo.demo.folder, "--json").stdout)
    worst = report["gaps"][0]
    assert (worst["name"], worst["covered"]) == ("pad_friction", False)
    assert worst["cost_interval"][0] > 0.05
    assert list(report["robots"]) == ["arm-1", "arm-2"]
    assert "Not randomised at all: joint damping" in gaps(quick_demo.demo.folder).stdout
    figures = quick_demo.demo.project.record().cycles[0].stages["finetune"].metrics
    assert bool(figures["repaired_frames"]) == figures["calibrated_simulator_used"]
    assert figures["calibrated_simulator_episodes"] > 0


def test_a_cycle_with_no_report_is_named(quick_demo):
    with pytest.raises(InputError, match="Cycle 3 has no gap report"):
        gaps(quick_demo.demo.folder, "--cycle", "3")


def test_a_calibration_forgets_withdrawn_labels_and_a_changed_cell(quick_demo):
    project = quick_demo.demo.project
    data = ProjectData(project, record := project.record())
    assert data.calibration(SHAPE).failures
    assert data.calibration("another cell") is None
    gone = dict.fromkeys(map(batch_of, data.ledger.labels), len(data.ledger.labels))
    later = ProjectData(project, record.but(data=record.data.but(withdrawn=gone)))
    assert not later.calibration(SHAPE).failures


def test_a_fit_that_predicts_worse_is_reported_and_not_used(demo_at, monkeypatch):
    project, fit_ranges = demo_at("labels").project, fit_cell.fit_ranges
    refreeze(project, calibration={"episodes_per_robot": 8})
    careless = {"pad_friction": (0.18, 0.2), "latency_steps": (4, 4)}
    monkeypatch.setattr(fit_cell, "fit_ranges", lambda *a: fit_ranges(*a)._replace(ranges=careless))
    result = calibrate.calibrate_simulator.fn(
        Context(project, project.record(), "calibrate", datetime.now(UTC))
    )
    assert result.code == "not adopted"
    assert CALIBRATION not in result.outputs


@pytest.mark.slow
def test_the_loop_fits_the_so101s_joints_and_trains_in_that_model(prefect_server, tmp_path):
    flywheel("demo", tmp_path / "demo", "--cell", "so101", "--quick")
    project = Project(tmp_path / "demo")
    stages = (record := project.record()).cycles[0].stages
    figures = stages["calibrate"].metrics
    assert figures["model_adopted"]
    assert figures["validation_error_model"] < 0.7 * figures["validation_error_fitted"]
    assert "calibrated_simulator_used" in stages["finetune"].metrics
    calibration = ProjectData(project, record).calibration(load_cell("so101").shape)
    pan, _, elbow, *_ = calibration.models["follower-1"].fields["dof_frictionloss"].values()
    assert elbow > 2 * pan
    assert "elbow_flex.friction is" in " ".join(gaps(project.folder).stdout.split())
