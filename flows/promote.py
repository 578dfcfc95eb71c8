"""The verdict is acted on."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.tasks.approval import await_approval
from robot_flywheel.tasks.promote import promote_or_keep


@named_flow
def promote(project: ProjectFolder = ".") -> None:
    """Put a candidate that was shown better into production, and close the cycle."""
    with turn_on(project) as turn:
        turn.stage("approval", await_approval)
        turn.stage("promote", promote_or_keep)
