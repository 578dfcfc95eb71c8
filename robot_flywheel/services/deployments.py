"""The steps that prefect.yaml calls while its deployments are registered."""

import os
from contextlib import suppress
from datetime import timedelta
from importlib.resources import files

import yaml
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectAlreadyExists
from prefect.flows import load_flow_from_entrypoint

from robot_flywheel.services.environment import OWN_AUTOMATION
from robot_flywheel.state.project import Project

PREFECT_YAML = files("robot_flywheel") / "prefect.yaml"
POOL = "robot-flywheel"
SILENCE = timedelta(minutes=10)
"""Three of Prefect's heartbeats, and a little more."""


def create_pool() -> None:
    """Prefect looks for the pool before it runs any step, so this cannot be one."""
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=POOL, type="process"))


def find_project() -> dict[str, str]:
    project = Project(os.environ.get("FLYWHEEL_PROJECT", "."))
    return {"name": project.settings.name, "folder": str(project.folder)}


def watch_for_killed_runs() -> dict[str, str]:
    """A run that dies with its worker has nobody to report it, and would stay Running."""
    deployments = yaml.safe_load(PREFECT_YAML.read_text())["deployments"]
    flows = [load_flow_from_entrypoint(one["entrypoint"]).name for one in deployments]
    watch = AutomationCore(
        name=OWN_AUTOMATION,
        description="The next run takes up the stage that a killed one left unfinished.",
        trigger=EventTrigger(
            match_related={"prefect.resource.role": "flow", "prefect.resource.name": flows},
            after={"prefect.flow-run.heartbeat"},
            expect={"prefect.flow-run.*"},
            for_each={"prefect.resource.id"},
            posture=Posture.Proactive,
            within=SILENCE,
        ),
        actions=[ChangeFlowRunState(state=StateType.CRASHED, message="Its heartbeat stopped.")],
    )
    with get_client(sync_client=True) as client:
        # Replacing it would forget the runs that it is watching, just after a restart.
        if not client.read_automations_by_name(OWN_AUTOMATION):
            client.create_automation(watch)
    return {}
