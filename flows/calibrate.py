"""The site's episodes repair the simulator."""

from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import flow_session
from robot_flywheel.tasks.calibrate import calibrate_simulator
from robot_flywheel.tasks.perceive import adapt_encoder


@named_flow
def calibrate(project: ProjectFolder = ".") -> None:
    """Adapt the encoder if there is one, measure the cell's ranges, and report the gaps."""
    with flow_session(project) as session:
        session.stage("perceive", adapt_encoder)
        session.stage("calibrate", calibrate_simulator)
