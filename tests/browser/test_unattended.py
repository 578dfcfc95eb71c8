"""The project's second cycle under `flywheel up`, in order. Its site is simulated."""

import os
import re
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from robot_flywheel.operations.status import project_status
from tests.browser.prefect_ui import ENDED, open_form, runs_of, send
from tests.support import flywheel, until

pytestmark = [pytest.mark.browser, pytest.mark.slow]
NO_SERVER = os.environ | {"PREFECT_API_URL": ""}


@pytest.mark.usefixtures("promoted", "notifications")
def test_a_run_from_the_form_completes_and_its_parameter_reaches_mlflow(up, page):
    open_form(up, page, "quarterly")
    page.get_by_label("Run Name").fill("spring, on a small budget")
    page.get_by_role("tab", name="int", exact=True).first.click()
    page.get_by_role("spinbutton").fill("12")
    page.get_by_role("spinbutton").blur()
    run = send(up, page, "quarterly")
    assert (run["state_name"], run["name"]) == ("Completed", "spring, on a small budget")

    page.goto(f"{up.prefect}/v2/runs/flow-run/{run['id']}")
    expect(page.get_by_text("Cycle 2 is waiting for 1 more episode")).to_be_visible()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("Where line stands").click()
    page.goto(page.get_by_role("link", name="Cycle 2").last.get_attribute("href"))
    expect(page.get_by_role("row", name=re.compile(r"triage\.label_budget\s*12"))).to_be_visible()


def test_a_scheduled_run_carries_the_cycle_forward(up):
    up.demo.site(2).produce()
    soon = datetime.now(UTC) + timedelta(seconds=12)
    hourly = {"interval": 3600, "anchor_date": soon.isoformat()}
    up.api.patch(up.schedule, json={"active": True, "schedule": hourly}).raise_for_status()
    (run,) = until(lambda: [one for one in runs_of(up, "hourly", **ENDED) if one["auto_scheduled"]])
    assert run["state_name"] == "Completed", run["state"]["message"]
    assert up.demo.project.record().cycles[1].stages["triage"].status == "done"


def test_an_automation_turns_the_wait_into_a_notification(up, notifications):
    asked = project_status(up.demo.project)
    assert asked.waiting_for == "labels"
    (told,) = until(lambda: [one for one in notifications if asked.request in one["text"]], 60)
    assert told == {"event": "robot-flywheel.cycle.waiting", "text": asked.message}


def test_a_command_in_another_shell_uses_the_same_server(up):
    def runs():
        opening = {"flows": {"name": {"any_": ["open-cycle"]}}}
        return up.api.post("flow_runs/count", json=opening).json()

    before = runs()
    flywheel("cancel", "--reason", "a test", cwd=up.folder, env=NO_SERVER)
    assert flywheel("advance", "--open", "--json", cwd=up.folder, env=NO_SERVER).json["cycle"] == 3
    assert runs() == before + 1
    assert Path(up.logs, "prefect-server.log").read_text().count("prefect config set") == 1


def test_two_cycles_open_in_the_comparison_view(up, page):
    page.goto(up.cycles)
    expect(page.get_by_role("gridcell", name="cancelled")).to_be_visible()
    for name in ("cycle 2", "cycle 3"):
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))
        row.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
    budgets = page.get_by_role("row").filter(has_text="triage.label_budget")
    assert sorted(budgets.get_by_role("cell").all_inner_texts()) == [
        "12",
        str(up.demo.project.settings.triage.label_budget),
    ]


def test_ctrl_c_leaves_no_process(up):
    children = psutil.Process(up.process.pid).children(recursive=True)
    assert len(children) >= 3
    os.killpg(up.process.pid, signal.SIGINT)
    assert up.process.wait(60) == 0
    _, alive = psutil.wait_procs(children, 5)
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
