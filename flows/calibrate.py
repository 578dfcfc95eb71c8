"""The site's episodes calibrate the simulator."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def calibrate(project: ProjectFolder = ".") -> None:
    """Adapt the encoder if there is one, measure the cell's ranges, and report the gaps."""
    with flow_session(project) as session:
        session.stage("perceive")
        session.stage("calibrate")
