"""The candidate is judged, cheapest check first: from simulation to the canary."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.state.record import CHECKS
from robot_flywheel.store import folders


@named_flow
def evaluate(project: ProjectFolder = ".") -> None:
    """Run the checks as far as the evidence goes, stopping at the first that fails."""
    with flow_session(project) as session:
        session.read(folders.RECORDINGS)
        session.read(folders.OUTCOMES)
        for check in CHECKS:
            session.stage(check)
        session.stage("review")
