"""`advance` with no Prefect server, as most people run it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from mlflow import MlflowClient

from robot_flywheel.services import presence
from robot_flywheel.services.environment import OWN_AUTOMATION, needs_prefect
from robot_flywheel.tracking.background import BackgroundMirror
from robot_flywheel.tracking.sync import is_behind, local_uri
from tests.support import flywheel, running_prefect


@pytest.fixture(autouse=True)
def no_server(quick_demo, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", "")


def advance_without(libraries, folder):
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    program += "from robot_flywheel.cli.main import main; main()"
    command = [sys.executable, "-c", program, "advance", "--project", folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "MLflow is behind" not in done.stderr, done.stderr
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "pandas" in loaded and not loaded & set(libraries)


def stage_runs(project):
    client = MlflowClient(local_uri(project))
    runs = client.search_runs([client.get_experiment_by_name("project").experiment_id])
    return {run.data.tags.get("stage"): run.data.tags for run in runs}


def test_light_stages_and_deliveries_load_only_what_they_need(demo_at, quick_demo, monkeypatch):
    demo = demo_at("recordings")
    project = demo.project
    demo.site(1).produce()
    advance_without(["prefect", "torch", "mlflow"], demo.folder)  # MLflow has a process of its own
    ours, in_prefect = (one.project.record().cycles[0] for one in (demo, quick_demo.demo))
    assert ours.stages["triage"].outputs == in_prefect.stages["triage"].outputs
    assert stage_runs(project)["labels"]["stage_status"] == "waiting"
    assert not is_behind(project, project.record())
    assert not (project.scratch / "prefect").exists()

    demo.setup = demo.setup.but(quick=False, site=demo.setup.site.but(episodes_per_quarter=4))
    demo.site(2).produce()
    advance_without(["prefect", "torch", "mlflow", "matplotlib", "sklearn"], demo.folder)
    assert project.record().data.episodes == 254
    assert is_behind(project, project.record())

    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(project))  # then it never lags
    flywheel("advance", cwd=demo.folder)
    waiting = project.record().cycles[0].stages["labels"]
    assert stage_runs(project)["labels"]["data_digest"] == waiting.inputs


@pytest.mark.parametrize("killed", [False, True])
def test_a_background_mirror_ends_with_the_last_record_even_if_it_is_killed(demo_at, killed):
    project = demo_at("labels").project
    record = project.record()
    earlier = record.with_cycle(record.cycles[0].but(stages={}))
    with BackgroundMirror(project) as mirror:
        mirror.start()
        mirror.send(earlier.but(releases=(), deployment={}))
        if killed:
            mirror._group.process.kill()
        mirror.send(record)
    assert not is_behind(project, record)
    assert stage_runs(project)["labels"]["stage_status"] == "waiting"


def test_up_or_a_given_server_gets_a_flow_run(demo_at, monkeypatch, prefect_server):
    project = demo_at("labels").project
    assert not needs_prefect(project)
    with presence.announced(project, presence.OwnServers(prefect=prefect_server, mlflow=None)):
        assert needs_prefect(project)
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    assert needs_prefect(project)


@pytest.mark.slow
def test_an_automation_made_under_up_still_fires_when_up_is_not_running(demo_at):
    demo = demo_at("recordings")
    home = demo.project.scratch / "prefect"
    home.mkdir(parents=True)
    trigger = {"type": "event", "posture": "Reactive", "expect": ["robot-flywheel.cycle.*"]}
    automation = {"trigger": trigger, "actions": [{"type": "do-nothing"}]}
    with running_prefect(home) as url:
        for name, needed in ((OWN_AUTOMATION, False), ("tell the team", True)):
            httpx.post(f"{url}/automations/", json=automation | {"name": name}).raise_for_status()
            assert needs_prefect(demo.project) == needed
    demo.site(1).produce()
    flywheel("advance", cwd=demo.folder)
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        events = {event for (event,) in database.execute("SELECT event FROM events")}
    assert {"robot-flywheel.cycle.waiting", "prefect.automation.action.executed"} <= events
