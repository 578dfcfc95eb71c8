"""Labels and corrections come back."""

from robot_flywheel.orchestration.naming import named_flow
from robot_flywheel.orchestration.parameters import ProjectFolder
from robot_flywheel.orchestration.session import flow_session
from robot_flywheel.store import folders
from robot_flywheel.tasks.labels import await_batch
from robot_flywheel.tasks.quality import check_quality


@named_flow
def ingest_annotations(project: ProjectFolder = ".") -> None:
    """Read labels and corrections, and check them once the batch is complete."""
    with flow_session(project) as session:
        session.read(folders.RECORDINGS)
        session.read(folders.LABELS)
        session.stage("labels", await_batch)
        session.stage("quality", check_quality)
