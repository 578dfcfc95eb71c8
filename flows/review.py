"""The owner answers a verdict that was inconclusive."""

from typing import Annotated, Literal

from pydantic import Field

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder, Reason, Release, Who
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.project import decisions
from robot_flywheel.project.status import Standing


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
) -> Standing:
    """Extend the trials of an undecided candidate, close its cycle, or override the gate."""
    with turn_on(project) as turn:
        turn.tell(choice, decisions.review(turn.lease, choice, release, reason, who, pairs))
        return carry_on(turn)
