"""Simulation and the site's data give a candidate."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def finetune(project: ProjectFolder = ".") -> None:
    """Train the cycle's candidate on a mix of simulated and real frames."""
    with flow_session(project) as session:
        session.stage("finetune")
