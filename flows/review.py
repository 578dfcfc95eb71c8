"""The owner answers a verdict that was inconclusive."""

from typing import Annotated, Literal

from pydantic import Field

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import decision_flow
from robot_flywheel.orchestration.parameters import Candidate, ProjectFolder, Reason, Who
from robot_flywheel.state.project import Project


@decision_flow("release", "choice", "who")
def review(
    project: ProjectFolder = ".",
    choice: Annotated[
        Literal["extend", "close", "override"],
        Field(
            description="'extend' runs more trials. 'close' accepts the inconclusive verdict. "
            "'override' promotes the release unproven, and needs a reason."
        ),
    ] = "extend",
    pairs: Annotated[
        int, Field(description="For extend: how many scenes to add to the trials.")
    ] = 200,
    reason: Reason = "",
    who: Who = "",
    release: Candidate = "",
) -> ProjectStatus:
    """Extend the trials of an undecided candidate, close its cycle, or override the gate."""
    decisions.paused_at("review", Project(project).record(), release)  # before any wait
    with flow_session(project) as session:
        session.tell(choice, decisions.review(session.lease, choice, release, reason, who, pairs))
        return carry_on(session)
