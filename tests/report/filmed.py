"""A made-up project with video, outside checkpoints and no simulator. Its labels are made up."""

from pathlib import Path

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from tests.external.linear import save
from tests.external.made_up import ADAPTER, TRAINER, TRUE, episode, record
from tests.support import edit_settings, fill_in


def filmed_project(root, annotator):
    """It waits for trials."""
    folder = root / "made-up"
    create_from(folder, record(root / "shown", [episode(n) for n in range(30)]), Origin())
    ran = [episode(100 + n, 60, purpose="production", release="v1") for n in range(10)]
    record(folder / "inbox/recordings/line", ran)
    outside = {"trainer": TRAINER, "adapter": ADAPTER, "cameras": []}
    edit_settings(folder, outside=outside, triage={"label_budget": 40, "correction_budget": 0})
    with hold(folder) as lease:
        register(lease, save(root / "first", TRUE / 2), "It runs the line.", "owner")

    def label(_, row):
        failed = {"outcome": "failure", "failure_mode": "dropped", "onset": 30}
        own = failed if row["episode"] in {one.id for one in ran[:6]} else {"outcome": "success"}
        return {"annotator": annotator, **own}

    sheet = Path(advance_project(folder).request, "labels.csv")
    fill_in(sheet, folder / "inbox/labels/made-up.csv", label)
    assert advance_project(folder).waiting_for == "trials"
    return folder
