"""Production goes back one release."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder, Reason, Release, Who
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.project import decisions
from robot_flywheel.project.project import Project
from robot_flywheel.project.status import Standing


@named_flow
def rollback(
    project: ProjectFolder = ".", reason: Reason = "", who: Who = "", release: Release = ""
) -> Standing:
    """Put the previous release back into production at once, cancelling any open cycle."""
    decisions.to_roll_back(Project(project).record(), release)  # before anyone is interrupted
    with turn_on(project, seize=True) as turn:
        turn.tell("rollback", decisions.rollback(turn.lease, release, reason, who))
        return carry_on(turn)
