"""The site's recordings and outcomes come in."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.store import folders


@named_flow
def collect(project: ProjectFolder = ".") -> None:
    """Read new recordings and outcomes, and give the open cycle its episodes."""
    with flow_session(project) as session:
        session.read(folders.RECORDINGS)
        session.read(folders.OUTCOMES)
        session.stage("collect")
