"""The verdict is acted on."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def promote(project: ProjectFolder = ".") -> None:
    """Put a candidate that was shown better into production, and close the cycle."""
    with flow_session(project) as session:
        session.stage("approval")
        session.stage("promote")
