"""Labels and corrections come back."""

from robot_flywheel.orchestration.flow_session import flow_session
from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.store import folders


@named_flow
def ingest_annotations(project: ProjectFolder = ".") -> None:
    """Read labels and corrections, and check them once the batch is complete."""
    with flow_session(project) as session:
        session.read(folders.RECORDINGS)
        session.read(folders.LABELS)
        session.stage("labels")
        session.stage("quality")
