"""A person lets a proven candidate run the line."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder, Release, Who


@named_flow
def approve(project: ProjectFolder = ".", release: Release = "", who: Who = "") -> ProjectStatus:
    """Approve the candidate that is waiting for approval, and promote it."""
    with flow_session(project) as session:
        session.tell("approve", decisions.approve(session.lease, release, who))
        return carry_on(session)
