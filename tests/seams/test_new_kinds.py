"""A kind of simulator and a kind of trainer each take one new file, and no other edit."""

from dataclasses import replace
from pathlib import Path

import pytest

from robot_flywheel.config.settings import SimulationSettings
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.errors import InputError
from robot_flywheel.models import trainers
from robot_flywheel.operations.create import create_with_cell
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators import kinds
from robot_flywheel.simulators.simulator import open_simulator
from tests.external.made_up import ADAPTER, FEW
from tests.support import edit_settings, fill_in


@pytest.fixture
def new_files(monkeypatch, tmp_path):
    for package, name in ((kinds, "reach.py"), (trainers, "least_squares.py")):
        (folder := tmp_path / package.__name__).mkdir()
        (folder / name).symlink_to(Path(__file__).with_name(name))
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])


def test_both_go_through_a_cycle(new_files, tmp_path, prefect_server, monkeypatch):
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    project, _ = create_with_cell(
        tmp_path / "project",
        "reach:0.1",
        pretrain={"episodes": 100, "steps": 300},
        finetune={"trainer": "least_squares"},
        outside={"adapter": ADAPTER},
        evaluation={"sim_episodes": 50},
        triage=FEW,
    )
    assert advance_project(project.folder).production == "v1"

    simulator = open_simulator(SimulationSettings(cell="reach:0.1"))
    origin = Origin(purpose="demonstration")
    shown = [
        replace(one.episode, origin=origin, confidence=None)
        for one in simulator.expert()(simulator.draw(Scenes.numbered(30, "site")))
    ]
    write_lerobot(project.store, "inbox/recordings/shown", simulator.channels, shown, "Job")
    sheet = Path(advance_project(project.folder).request, "labels.csv")
    fill_in(sheet, project.folder / "inbox/labels/all.csv", lambda *_: {"outcome": "success"})
    status = advance_project(project.folder)

    stages = {one.stage: one for one in status.stages}
    assert (status.waiting_for, status.candidate) == ("trials", "v2")
    assert stages["finetune"].metrics["demonstration_frames"] == 24 * 12
    assert stages["finetune"].metrics["simulated_frames"] == 100 * 12
    assert stages["simulation"].metrics["sim_success_rate"] == 1
    assert stages["holdout"].metrics["candidate_error"] < 1e-5
    assert stages["stress"].metrics["beyond_success_rate"] == 1
    assert (stages["calibrate"].status, stages["calibrate"].metrics["adopted"]) == ("done", 0)
    lacking = ("perceive", "control")
    assert {stages[name].status for name in lacking} == {"skipped"}


def test_an_unknown_trainer_is_refused_before_a_cycle_opens(new_files, tmp_path):
    project, _ = create_with_cell(tmp_path / "project", "reach:0.1")
    edit_settings(project.folder, finetune={"trainer": "least_square"})
    with pytest.raises(InputError, match="Did you mean 'least_squares'"):
        advance_project(project.folder)
    assert not project.record().cycles
