"""The owner's decisions on v2, through Prefect's forms, in order. The trials are made up."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from robot_flywheel.evaluation.plans import read_key
from robot_flywheel.operations.status import project_status
from robot_flywheel.state.project import Project
from robot_flywheel.store.current import read_current
from tests.browser.prefect_ui import deployment_page, open_form, runs_of, send, submit
from tests.support import contents, copy_project, edit_settings, fill_in, until

pytestmark = pytest.mark.browser


def told(notifications, kind):
    return [one["text"] for one in notifications if one["event"] == f"robot-flywheel.cycle.{kind}"]


def decided(project, action):
    (one,) = [one for one in project.record().decisions if one.action == action]
    return one


def test_quick_run_asks_what_to_roll_back_and_starts_nothing(up, page):
    page.goto(deployment_page(up, "rollback"))
    page.get_by_role("button", name="Run", exact=True).first.click()
    page.get_by_role("menuitem", name="Quick run").click()
    page.get_by_role("dialog").get_by_role("button", name="Run", exact=True).click()
    for field in ("release", "reason", "who"):
        expect(page.get_by_text(f"'{field}' is a required property")).to_be_visible()
    assert runs_of(up, "rollback") == []


def test_a_misspelt_robot_is_refused_in_a_line(up, notifications, page):
    before = contents(up.folder), up.api.post("artifacts/count").json()
    open_form(up, page, "quarterly")
    page.get_by_role("tab", name="DataChoice").click()
    page.get_by_role("button", name="Add item").click()
    page.get_by_role("tabpanel", name="DataChoice").get_by_role("textbox").fill("arm one")
    run = send(up, page, "quarterly")
    assert run["state_name"] == "Refused"
    page.goto(f"{up.prefect}/v2/runs/flow-run/{run['id']}")
    expect(page.get_by_text("Finished in state Refused")).to_contain_text("no recording names")
    expect(page.get_by_text("Traceback")).to_have_count(0)
    assert (contents(up.folder), up.api.post("artifacts/count").json()) == before


def test_review_extends_the_trials_and_the_team_is_told(up, notifications, page):
    run = submit(up, page, "review", release="v2", choice="extend", pairs=30, who="Ana")
    assert run["state_name"] == "Completed", run["state"]["message"]
    extension, asked = decided(up.demo.project, "extend"), project_status(up.demo.project)
    assert (extension.who, extension.pairs, asked.waiting_for) == ("Ana", 30, "trials")
    assert until(lambda: told(notifications, "waiting"), 60) == [asked.message]
    assert told(notifications, "failed") == []  # the refusal's would have come by now


def test_a_proven_release_waits_for_approval(up, notifications, page):
    plan = Path(project_status(up.demo.project).request)
    releases = read_key(up.demo.project.store, plan.name)
    fill_in(
        plan / "trials.csv",
        up.folder / "inbox/outcomes/more.csv",
        lambda _, row: {"outcome": releases[row["policy"]] == "v2"},
    )
    submit(up, page, "hourly")
    (message,) = until(lambda: told(notifications, "paused"), 60)
    assert "flywheel approve" in message
    assert read_current(up.demo.project.store)[0].production == "v1"


def test_cancel_drops_the_release_that_waits(up, page, tmp_path):
    """In a copy, so that the release is still there to approve."""
    edit_settings(copy_project(up.folder, tmp_path / "copy"), name="copy")
    copy = Project(tmp_path / "copy")
    assert project_status(copy).waiting_for == "approval"
    run = submit(up, page, "cancel", cycle=1, reason="New gripper.", who="Bo", project=copy.folder)
    assert run["state_name"] == "Completed", run["state"]["message"]
    now, decision = project_status(copy), decided(copy, "cancel")
    assert (now.conclusion, now.production, now.waiting_for) == ("cancelled", "v1", None)
    assert (decision.who, decision.reason) == ("Bo", "New gripper.")


def test_approve_puts_it_into_production(up, notifications, page):
    run = submit(up, page, "approve", release="v2", who="Ana")
    assert run["state_name"] == "Completed", run["state"]["message"]
    assert decided(up.demo.project, "approve").who == "Ana"
    assert read_current(up.demo.project.store)[0].production == "v2"
    until(lambda: "Cycle 1 is closed: promoted" in " ".join(told(notifications, "finished")), 60)
