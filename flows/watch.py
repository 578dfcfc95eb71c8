"""The production monitor, in a cycle or between two."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.watching import watch_and_act


@named_flow
def watch(project: ProjectFolder = ".") -> None:
    """Raise an alarm if production has changed, and open a cycle or roll back if so set."""
    with flow_session(project) as session:
        watch_and_act(session)
