"""The owner answers a verdict that was inconclusive."""

from typing import Annotated, Literal

from pydantic import Field

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.operations import decisions
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder, Reason, Release, Who


@named_flow
def review(
    project: ProjectFolder = ".",
    choice: Annotated[
        Literal["extend", "close", "override"],
        Field(description="More trials, keep production as it is, or promote it unproven."),
    ] = "extend",
    pairs: Annotated[int, Field(description="Scenes to add, when extending.")] = 200,
    reason: Reason = "",
    who: Who = "",
    release: Release = "",
) -> ProjectStatus:
    """Extend the trials of an undecided candidate, close its cycle, or override the gate."""
    with flow_session(project) as session:
        session.tell(choice, decisions.review(session.lease, choice, release, reason, who, pairs))
        return carry_on(session)
