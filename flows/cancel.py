"""A cycle is ended early."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder, Reason, Who
from robot_flywheel.state.project import Project


@named_flow
def cancel(project: ProjectFolder = ".", reason: Reason = "", who: Who = "") -> ProjectStatus:
    """End the open cycle at once, and any canary with it. Production stays as it is."""
    decisions.to_cancel(Project(project).record())  # before anyone is interrupted
    with flow_session(project, seize=True) as session:
        session.tell("cancel", decisions.cancel(session.lease, reason, who))
        return carry_on(session)
