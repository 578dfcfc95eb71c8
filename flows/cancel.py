"""A cycle is ended early."""

from robot_flywheel.flows.advance import carry_on
from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder, Reason, Who
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.project import decisions
from robot_flywheel.project.project import Project
from robot_flywheel.project.status import Standing


@named_flow
def cancel(project: ProjectFolder = ".", reason: Reason = "", who: Who = "") -> Standing:
    """End the open cycle at once, and any canary with it. Production stays as it is."""
    decisions.to_cancel(Project(project).record())  # before anyone is interrupted
    with turn_on(project, seize=True) as turn:
        turn.tell("cancel", decisions.cancel(turn.lease, reason, who))
        return carry_on(turn)
