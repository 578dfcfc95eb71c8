"""Production goes back one release."""

from typing import Annotated

from pydantic import Field

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import decision_flow
from robot_flywheel.orchestration.parameters import ProjectFolder, Reason, Typed, Who
from robot_flywheel.state.project import Project

Running = Annotated[
    Typed,
    Field(
        description="The release to withdraw, such as v3. It must be the one in production now, "
        "not the one to go back to."
    ),
]


@decision_flow("release", "reason", "who")
def rollback(
    project: ProjectFolder = ".", reason: Reason = "", who: Who = "", release: Running = ""
) -> ProjectStatus:
    """Put the previous release back into production at once, cancelling any open cycle."""
    decisions.to_roll_back(Project(project).record(), release)  # before anyone is interrupted
    with flow_session(project, seize=True) as session:
        session.tell("rollback", decisions.rollback(session.lease, release, reason, who))
        return carry_on(session)
