"""A person lets a proven candidate run the line."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder, Release, Who
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.project import decisions
from robot_flywheel.project.status import Standing


@named_flow
def approve(project: ProjectFolder = ".", release: Release = "", who: Who = "") -> Standing:
    """Approve the candidate that is waiting for approval, and promote it."""
    with turn_on(project) as turn:
        turn.tell("approve", decisions.approve(turn.lease, release, who))
        return carry_on(turn)
