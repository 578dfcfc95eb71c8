from pathlib import Path

import pytest

from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.steps import current_stage
from tests.external.linear import save
from tests.external.made_up import ADAPTER, FEW, TRAINER, TRUE, UNSEEN, episode, record
from tests.support import copy_project, edit_settings, fill_in


@pytest.fixture(scope="session")
def labelled(tmp_path_factory, prefect_server):
    """A project whose registered incumbent is poor, and whose next stage is to train."""
    from robot_flywheel.flows.calibrate import calibrate
    from robot_flywheel.flows.ingest_annotations import ingest_annotations

    root = tmp_path_factory.mktemp("outside")
    folder, shown = root / "made-up", [episode(number) for number in range(30)]
    create_from(folder, record(root / "shown", shown), UNSEEN)
    ran = [episode(100 + number, purpose="production", release="v1") for number in range(10)]
    record(folder / "inbox/recordings/line", ran)
    outside = {"trainer": TRAINER, "adapter": ADAPTER, "cameras": []}
    edit_settings(folder, outside=outside, collect={"splits": {"holdout": 0.2}}, triage=FEW)
    with hold(folder) as lease:
        register(lease, save(root / "first", TRUE / 2), "It runs the line.", "owner")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
        sheet = Path(advance_project(folder).request, "labels.csv")
        fill_in(sheet, folder / "inbox/labels/made-up.csv", lambda *_: {"outcome": "success"})
        ingest_annotations(str(folder))
        calibrate(str(folder))
    assert current_stage(Project(folder).record().open_cycle) == "finetune"
    return folder


@pytest.fixture
def folder(labelled, tmp_path):
    return copy_project(labelled, tmp_path / "made-up")
