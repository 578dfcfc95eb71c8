"""People are told of a decision that a command made."""

from contextlib import suppress

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.state.lease import Busy


@named_flow
def announce(project: ProjectFolder = ".") -> None:
    """Send the events of decisions made outside a flow, and leave the status artifact."""
    # Every session does both, so one that holds the lease will.
    with suppress(Busy), flow_session(project, patient=False):
        pass
