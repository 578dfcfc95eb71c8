"""A batch goes out to people."""

from prefect import flow

from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.tasks.triage import pick_batch


@flow(name="triage")
def triage(project: ProjectFolder = ".") -> None:
    """Pick the episodes to label and the scenes to correct, within the budgets."""
    with turn_on(project) as turn:
        turn.stage("triage", pick_batch)
