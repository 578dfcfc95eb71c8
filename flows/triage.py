"""A batch goes out to people."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def triage(project: ProjectFolder = ".") -> None:
    """Pick the episodes to label and the scenes to correct, within the budgets."""
    with flow_session(project) as session:
        session.stage("triage")
