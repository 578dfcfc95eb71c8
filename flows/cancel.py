"""A cycle is ended early."""

from typing import Annotated

from pydantic import Field

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import decision_flow
from robot_flywheel.orchestration.parameters import ProjectFolder, Reason, Who
from robot_flywheel.state.project import Project

Number = Annotated[int, Field(description="The number of the open cycle. Any other is refused.")]


@decision_flow("cycle", "reason", "who")
def cancel(
    project: ProjectFolder = ".", reason: Reason = "", who: Who = "", cycle: Number = 0
) -> ProjectStatus:
    """End the open cycle at once, and any canary with it. Production stays as it is."""
    decisions.to_cancel(Project(project).record(), cycle)  # before anyone is interrupted
    with flow_session(project, seize=True) as session:
        session.tell("cancel", decisions.cancel(session.lease, reason, who, cycle))
        return carry_on(session)
