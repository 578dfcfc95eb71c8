"""Runs that come from a deployment, as its form or its schedule makes them."""

import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from prefect.client.schemas.objects import FlowRun
from prefect.flow_engine import run_flow
from prefect.logging.loggers import flow_run_logger
from prefect.utilities.callables import parameter_schema

from robot_flywheel.errors import InputError, Refused
from robot_flywheel.flows.advance import advance
from robot_flywheel.flows.approve import approve
from robot_flywheel.flows.cancel import cancel
from robot_flywheel.flows.experiment import experiment
from robot_flywheel.flows.open_cycle import open_cycle
from robot_flywheel.flows.review import review
from robot_flywheel.flows.rollback import rollback
from robot_flywheel.operations.create import create_project
from robot_flywheel.operations.register import register
from robot_flywheel.state.lease import Lease, hold
from tests.robot.bench import CHANNELS
from tests.support import contents

SIGNED = {"reason": "It drops jars.", "who": "Ana"}
LATER = {"overrides": {"data": {"since_cycle": 9}}}


class Forms:
    """The engine runs here, as it would in a worker."""

    def __init__(self, api, project):
        self.api, self.project = api, project

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def deploy(self, flow, parameters=(), **more):
        return self.post(
            "deployments/",
            name=uuid.uuid4().hex,
            flow_id=self.post("flows/", name=flow.name)["id"],
            parameters={"project": str(self.project.folder), **dict(parameters)},
            parameter_openapi_schema=parameter_schema(flow).model_dump_for_openapi(),
            **more,
        )["id"]

    def submit(self, flow, parameters=(), **more):
        path = f"deployments/{self.deploy(flow)}/create_flow_run"
        return self.run(flow, self.post(path, parameters=dict(parameters), **more))

    def on_schedule(self, flow, parameters=()):
        deployment = self.deploy(flow, parameters, schedules=[{"schedule": {"interval": 3600}}])
        self.post(f"deployments/{deployment}/schedule", min_runs=1, max_runs=1)
        (run,) = self.post("flow_runs/filter", deployments={"id": {"any_": [deployment]}})
        self.post(f"flow_runs/{run['id']}/set_state", state={"type": "PENDING"}, force=True)
        return self.run(flow, self.api.get(f"flow_runs/{run['id']}").json())

    def run(self, flow, run):
        with suppress(Refused):
            run_flow(flow, FlowRun(**run), error_logger=flow_run_logger(FlowRun(**run)))
        return self.api.get(f"flow_runs/{run['id']}").json()

    def artifacts(self, run):
        return self.post("artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})


def log_of(run, caplog):
    return [one for one in caplog.records if getattr(one, "flow_run_id", None) == run["id"]]


@pytest.fixture
def forms(prefect_server, tmp_path, monkeypatch):
    """For a project that has had three made-up checkpoints, and runs v3."""
    monkeypatch.setattr("robot_flywheel.tracking.mirror.mirror", lambda *_: {})
    project = create_project(tmp_path / "adder", job="Add.", channels=CHANNELS)
    with hold(project.folder) as lease:
        for number in "123":
            (tmp_path / number).mkdir()
            (tmp_path / number / "weights").write_text(number)
            register(lease, tmp_path / number, "", "ada")
    with httpx.Client(base_url=prefect_server, timeout=60) as api:
        yield Forms(api, project)


@pytest.fixture
def failures(monkeypatch):
    sent = []

    def note(event, resource, payload):
        if event == "robot-flywheel.cycle.failed":
            sent.append(payload["message"])

    monkeypatch.setattr("robot_flywheel.orchestration.events.emit_event", note)
    return sent


@pytest.mark.parametrize(
    ("flow", "required"),
    [
        (rollback, ["release", "reason", "who"]),
        (approve, ["release", "who"]),
        (review, ["release", "choice", "who"]),
        (cancel, ["cycle", "reason", "who"]),
    ],
)
def test_a_decisions_form_begins_with_what_it_needs_and_quick_run_decides_nothing(
    forms, flow, required
):
    schema = flow.parameters
    in_order = sorted(schema.properties, key=lambda name: schema.properties[name]["position"])
    assert schema.required == required == in_order[: len(required)]
    answer = forms.api.post(f"deployments/{forms.deploy(flow)}/create_flow_run", json={})
    assert answer.status_code == 409
    unchecked = forms.submit(flow, enforce_parameter_schema=False)
    assert unchecked["state"]["message"] == f"Nothing was done. Fill in: {', '.join(required)}."


@pytest.mark.parametrize(
    ("flow", "parameters", "why"),
    [
        (rollback, SIGNED | {"release": "v2"}, "v3 is in production, not v2."),
        (rollback, {"release": "v3", "reason": " ", "who": ""}, "Fill in: reason, who."),
        (approve, {"release": "v4", "who": "Ana"}, "No release is waiting for approval."),
        (review, SIGNED | {"release": "v4", "choice": "close"}, "No release is waiting"),
        (cancel, SIGNED | {"cycle": 2}, "Cycle 1 is open, not cycle 2."),
        (open_cycle, LATER, "since_cycle is 9"),
        (open_cycle, {"overrides": {"label_budget": 7}}, "cancel it first"),
        (advance, {"project": "mistyped"}, "mistyped has no flywheel.yaml."),
    ],
)
def test_a_refused_form_says_why_in_a_line_and_changes_nothing(
    forms, failures, caplog, flow, parameters, why
):
    open_cycle(str(forms.project.folder))
    before = contents(forms.project.folder)
    run = forms.submit(flow, parameters)
    assert (run["state_type"], run["state_name"]) == ("FAILED", "Refused")
    assert why in run["state"]["message"] and "\n" not in run["state"]["message"]
    log = log_of(run, caplog)
    assert why in log[-1].message and not any(one.exc_info for one in log)
    assert (contents(forms.project.folder), forms.artifacts(run), failures) == (before, [], [])


@pytest.mark.usefixtures("without_mlflow")
def test_both_forms_that_choose_data_refuse_a_misspelt_robot_alike(forms, failures, demo_at):
    forms.project = demo_at("nothing").project
    before, data = contents(forms.project.folder), {"data": {"robots": ["absent"]}}
    runs = [forms.submit(experiment, data), forms.submit(open_cycle, {"overrides": data})]
    for run in runs:
        assert (run["state_name"], forms.artifacts(run)) == ("Refused", [])
        assert "'absent', which no recording names. Choose from: " in run["state"]["message"]
    assert (contents(forms.project.folder), failures) == (before, [])


def test_a_scheduled_run_that_is_refused_tells_the_team(forms, failures):
    run = forms.on_schedule(open_cycle, LATER)
    assert failures == [run["state"]["message"]] and "since_cycle is 9" in failures[0]
    assert run["name"].startswith("open-cycle adder 20")


def test_a_form_that_is_sent_twice_rolls_back_once(forms):
    form = SIGNED | {"release": " v3 "}
    assert forms.submit(rollback, form)["state_name"] == "Completed"
    working = Lease(forms.project)
    assert forms.submit(rollback, form)["state_name"] == "Refused"
    working.commit()  # it interrupted nobody
    record = forms.project.record()
    last = record.decisions[-1]
    assert record.deployment.production == "v2"
    assert (last.action, last.release, last.reason, last.who) == (
        "rollback",
        "v3",
        *SIGNED.values(),
    )


def test_a_form_that_is_sent_twice_does_not_cancel_the_cycle_that_was_queued(forms):
    folder = str(forms.project.folder)
    open_cycle(folder)
    with hold(folder) as lease:
        old = lease.record.cycles[0].but(opened_at=datetime.now(UTC) - timedelta(95))
        lease.commit(lease.record.with_cycle(old))
    open_cycle(folder)
    runs = [forms.submit(cancel, SIGNED | {"cycle": 1}) for _ in range(2)]
    assert [run["state_name"] for run in runs] == ["Completed", "Refused"]
    assert [one.conclusion for one in forms.project.record().cycles] == ["cancelled", None]


def test_a_call_from_python_needs_no_form_and_raises_its_refusal(forms):
    folder = str(forms.project.folder)
    assert rollback(folder, "It drops jars.").production == "v2"
    with pytest.raises(InputError, match="already rolled back v3"):
        rollback(folder)


def test_a_run_keeps_the_name_that_was_typed_and_its_log_ends_with_the_wait(forms, caplog):
    run = forms.submit(open_cycle, name="spring, with the new gripper")
    assert run["name"] == "spring, with the new gripper"
    *_, ours, prefects = (one.message for one in log_of(run, caplog))
    assert "Cycle 1 is waiting for" in ours and prefects == "Finished in state Completed()"


def test_a_form_waits_for_the_database_and_is_not_dropped(forms, prefect_home):
    """Prefect's server as it comes answers 503 at once."""
    path = f"deployments/{forms.deploy(advance)}/create_flow_run"
    database = sqlite3.connect(prefect_home / "prefect.db", timeout=60)
    with ThreadPoolExecutor() as pool, closing(database):
        database.execute("BEGIN IMMEDIATE")
        answer = pool.submit(forms.api.post, path, json={})
        wait([answer], timeout=1)
    assert answer.result().status_code == 201
