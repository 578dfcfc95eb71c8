"""A made-up project with video that waits for labels, and the data in a batch's page."""

import json
import re
from dataclasses import replace
from pathlib import Path

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from tests.external.linear import save
from tests.external.made_up import ADAPTER, TRAINER, TRUE, episode, record
from tests.support import edit_settings, fill_in

FRAMES = 40


def waiting_for_labels(root):
    """Its folder, and the six episodes that its batch asks about. Eve is its expert."""
    folder = root / "made-up"
    create_from(folder, record(root / "shown", [episode(n) for n in range(12)]), Origin())
    ran = [episode(100 + n, FRAMES, purpose="production", release="v1") for n in range(12)]
    record(folder / "inbox/recordings/line", [replace(one, index=n) for n, one in enumerate(ran)])
    edit_settings(
        folder,
        outside={"trainer": TRAINER, "adapter": ADAPTER, "cameras": []},
        triage={"label_budget": 6, "correction_budget": 0},
        labels={"experts": ["Eve"]},
    )
    with hold(folder) as lease:
        register(lease, save(root / "first", TRUE / 2), "It runs the line.", "owner")
    page = Path(advance_project(folder).request, "episodes.html")
    return folder, batch_in(page.read_bytes())["episodes"]


def disputed(folder, note=""):
    """Made-up labels, in which Ana and Ben disagree on the first episode. Gives the next batch."""
    sheet = folder / "outbox/batches/cycle-1/labels.csv"
    failed = {"outcome": "failure", "failure_mode": "dropped", "onset": 7, "note": note}
    ana = {"annotator": "Ana", "outcome": "success"}
    fill_in(sheet, folder / "inbox/labels/ana.csv", lambda *_: ana)
    fill_in(
        sheet,
        folder / "inbox/labels/ben.csv",
        lambda number, _: {} if number else {"annotator": "Ben", **failed},
    )
    return Path(advance_project(folder).request)


def data_of(folder):
    return ProjectData(project := Project(folder), project.record())


def batch_in(page):
    return json.loads(re.search(rb'id="batch">(.*?)</script>', page)[1])


def episodes_in(page):
    return [json.loads(one) for one in re.findall(rb'class="episode">(.*?)</script>', page)]
