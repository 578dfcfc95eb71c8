"""Registering prefect.yaml without undoing what people changed on the server.

`up` runs this module in the project's `.flywheel/`. A deployment that is as this module last left
it is registered anew. Any other was edited, and gets only what the code and the folder decide.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from prefect.cli import app
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.flows import load_flow_from_entrypoint

from robot_flywheel.errors import FlywheelError
from robot_flywheel.flows.announce import announce
from robot_flywheel.services.deployments import PREFECT_YAML, create_pool, watch_for_killed_runs
from robot_flywheel.state.project import Project

_EDITABLE: dict[str, Any] = {
    "schedules": {"__all__": {"schedule", "active", "slug", "parameters"}},
    "global_concurrency_limit": {"limit", "active"},
    **dict.fromkeys(("paused", "parameters", "enforce_parameter_schema", "job_variables"), True),
    **dict.fromkeys(("description", "tags", "version", "concurrency_options"), True),
    **dict.fromkeys(("work_pool_name", "work_queue_name", "pull_steps"), True),
}

Entry = dict[str, Any]
"""One of the deployments in prefect.yaml."""


def register(project: Project) -> None:
    os.environ["FLYWHEEL_PROJECT"] = str(project.folder)  # prefect.yaml reads it
    create_pool()
    file, notes = yaml.safe_load(PREFECT_YAML.read_text()), project.scratch / "registered.json"
    with get_client(sync_client=True) as client:
        as_left, unedited = _read_notes(notes), []
        for entry in file["deployments"]:
            found = _find(client, project, entry)
            if found is None or _editable(found) in as_left:
                unedited.append(entry)
            else:
                _refresh(client, project, entry, found)
            if found:
                _redirect_waiting_runs(client, project, found)
        if unedited:
            _deploy(file | {"deployments": unedited}, project.scratch / "registered.yaml")
        registered = [_find(client, project, entry) for entry in unedited]
        notes.write_text(json.dumps([_editable(one) for one in registered if one]))
    watch_for_killed_runs()


def _read_notes(notes: Path) -> list[dict[str, Any]]:
    try:
        return json.loads(notes.read_bytes())
    except (FileNotFoundError, ValueError):  # then every deployment counts as edited
        return []


def _editable(deployment: DeploymentResponse) -> dict[str, Any]:
    return deployment.model_dump(mode="json", include=_EDITABLE | {"id": True})


def _find(client: SyncPrefectClient, project: Project, entry: Entry) -> DeploymentResponse | None:
    name = entry["name"].replace("{{ project.name }}", project.settings.name)
    with suppress(ObjectNotFound):
        flow = load_flow_from_entrypoint(entry["entrypoint"]).name
        return client.read_deployment_by_name(f"{flow}/{name}")
    return None


def _deploy(content: dict[str, Any], file: Path) -> None:
    """`prefect deploy`, in this process, which has loaded the flows already."""
    file.write_text(yaml.safe_dump(content))
    sys.argv = ["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", str(file)]
    try:
        app()
    except SystemExit as ended:
        if ended.code:
            raise


def _refresh(
    client: SyncPrefectClient, project: Project, entry: Entry, found: DeploymentResponse
) -> None:
    form, folder = load_flow_from_entrypoint(entry["entrypoint"]).parameters, _folder(project)

    def update(parameters: dict[str, Any]) -> None:
        change = DeploymentUpdate(
            entrypoint=entry["entrypoint"],
            parameter_openapi_schema=form.model_dump_for_openapi(),
            parameters=parameters | folder,
        )
        client.update_deployment(found.id, change)

    try:
        update({key: value for key, value in found.parameters.items() if key in form.properties})
        print(f"{found.name} keeps its settings on the server.")
    except PrefectHTTPStatusError as error:
        if error.response.status_code != 409:
            raise
        update(entry["parameters"])
        print(f"{found.name} no longer takes {found.parameters}, so it has its defaults again.")
    for schedule in found.schedules:
        if _points_elsewhere(schedule.parameters, project):
            client.request(
                "PATCH",
                "/deployments/{id}/schedules/{schedule_id}",
                path_params={"id": found.id, "schedule_id": schedule.id},
                json={"parameters": (schedule.parameters or {}) | folder},
            )


def _redirect_waiting_runs(
    client: SyncPrefectClient, project: Project, deployment: DeploymentResponse
) -> None:
    """A run holds the folder that it was scheduled with, which after a copy is the original."""
    ours = DeploymentFilter.model_validate({"id": {"any_": [deployment.id]}})
    waiting = FlowRunFilter.model_validate({"state": {"type": {"any_": ["SCHEDULED"]}}})
    for run in client.read_flow_runs(deployment_filter=ours, flow_run_filter=waiting):
        if _points_elsewhere(run.parameters, project):
            client.update_flow_run(run.id, parameters=run.parameters | _folder(project))


def _folder(project: Project) -> dict[str, str]:
    return {"project": str(project.folder)}


def _points_elsewhere(parameters: dict[str, Any] | None, project: Project) -> bool:
    return (parameters or {}).get("project") not in (None, str(project.folder))


if __name__ == "__main__":
    register(Project(sys.argv[1]))
    with suppress(FlywheelError):  # its run says why, and the schedules must still start
        announce(sys.argv[1])  # commands that ran with no server left no artifact
