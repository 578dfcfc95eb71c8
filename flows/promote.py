"""The verdict is acted on."""

from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import flow_session
from robot_flywheel.tasks.approval import await_approval
from robot_flywheel.tasks.promote import promote_or_keep


@named_flow
def promote(project: ProjectFolder = ".") -> None:
    """Put a candidate that was shown better into production, and close the cycle."""
    with flow_session(project) as session:
        session.stage("approval", await_approval)
        session.stage("promote", promote_or_keep)
