"""People are told of a decision that a command made."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder


@named_flow
def announce(project: ProjectFolder = ".") -> None:
    """Send the events of decisions made outside a flow, and leave the status artifact."""
    with flow_session(project):  # every session does both
        pass
