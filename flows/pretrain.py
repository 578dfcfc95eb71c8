"""Simulation gives the first policy."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def pretrain(project: ProjectFolder = ".") -> None:
    """Imitate the cell's expert, or multiplied demonstrations, if nothing is in production yet."""
    with flow_session(project) as session:
        session.stage("pretrain")
