"""A rollback between cycles, on every screen."""

import json
import re
from datetime import UTC, datetime

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from robot_flywheel.state.project import Project
from robot_flywheel.tracking.experiment import Arm, Comparison, log_experiment
from robot_flywheel.tracking.sync import local_uri
from tests.browser.prefect_ui import submit
from tests.support import flywheel, until

pytestmark = pytest.mark.browser
WHY = "It *dents* <b>cans</b> &amp; [lids](x) :smile: @bo _twice_."
RUNS, UNDONE = "v1 has been in production since", "Ana rolled back v2 on"


def tells_of_it(screen):
    for text in (RUNS, UNDONE, WHY):
        expect(screen.get_by_text(text).first).to_be_visible()


def test_a_rollback_between_cycles_is_on_every_screen(promoted, notifications, page):
    up = promoted
    run = submit(up, page, "rollback", release="v2", reason=WHY, who="Ana")
    assert run["state_name"] == "Completed", run["state"]["message"]

    status = flywheel("status", cwd=up.folder).stdout
    (told,) = until(lambda: [one for one in notifications if "rollback" in one["event"]], 60)
    assert all(text in said for text in (RUNS, UNDONE, WHY) for said in (status, told["text"]))

    page.goto(f"{up.prefect}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
    page.get_by_text("Where line stands").click()
    tells_of_it(page)

    page.goto(page.get_by_role("link", name="The report of cycle 1").get_attribute("href"))
    report = page.frame_locator("iframe")
    tells_of_it(report)
    expect(report.get_by_text("Rolled back", exact=True).first).to_be_visible()
    link = report.locator("nav a").last
    section = report.locator(link.get_attribute("href"))
    expect(section).not_to_be_in_viewport()
    link.click()
    expect(section).to_be_in_viewport()

    page.goto(up.cycles)
    for cell in ("rolled back", re.compile(r"^v1: \d"), re.compile(r"^v2: \d")):
        expect(page.get_by_role("gridcell", name=cell)).to_be_visible()

    page.goto(f"{up.mlflow}/#/models/line")
    tells_of_it(page)
    expect(page.get_by_role("row").filter(has_text="Version 1")).to_contain_text("@ production")
    expect(page.get_by_text("@ candidate")).to_have_count(0)
    page.get_by_role("link", name="Version 2").click()
    expect(page.get_by_text("Rolled back. Ana")).to_be_visible()
    expect(page.get_by_text("production: not measured")).to_be_visible()
    tells_of_it(page)


def test_an_arm_with_a_chart_can_be_compared_with_the_incumbent(promoted, page):
    """The figures are made up."""
    project = Project(promoted.folder)
    record = project.record()
    loss = project.objects.get(record.cycles[0].stages["finetune"].outputs["loss.plot.json"])
    arms = [
        Arm("incumbent", None, "a", {"validation_error": 0.3}),
        Arm("arm", 0.5, "b", {"validation_error": 0.2}, {"loss.plot.json": loss}),
    ]
    comparison = Comparison(record.id, 1, project.settings, {}, 10, arms, [])
    log_experiment(project, comparison, "made up", datetime.now(UTC))
    runs = MlflowClient(local_uri(project)).search_runs(["1"], "tags.level = 'arm'")
    chosen = json.dumps([run.info.run_id for run in runs])
    page.goto(f'{promoted.mlflow}/#/compare-runs?runs={chosen}&experiments=["1"]')
    expect(page.get_by_text("Select a file to preview")).to_have_count(2)
    expect(page.get_by_text("Something went wrong")).to_have_count(0)
