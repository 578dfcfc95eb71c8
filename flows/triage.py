"""A batch goes out to people."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.tasks.triage import pick_batch


@named_flow
def triage(project: ProjectFolder = ".") -> None:
    """Pick the episodes to label and the scenes to correct, within the budgets."""
    with turn_on(project) as turn:
        turn.stage("triage", pick_batch)
