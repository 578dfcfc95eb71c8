"""The site's recordings and outcomes come in."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.store import doors
from robot_flywheel.tasks.collect import collect_episodes


@named_flow
def collect(project: ProjectFolder = ".") -> None:
    """Read new recordings and outcomes, and give the open cycle its episodes."""
    with turn_on(project) as turn:
        turn.read(doors.RECORDINGS)
        turn.read(doors.OUTCOMES)
        turn.stage("collect", collect_episodes)
