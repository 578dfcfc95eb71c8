"""Labels and corrections come back."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import turn_on
from robot_flywheel.store import doors
from robot_flywheel.tasks.labels import await_batch
from robot_flywheel.tasks.quality import check_quality


@named_flow
def ingest_annotations(project: ProjectFolder = ".") -> None:
    """Read labels and corrections, and check them once the batch is complete."""
    with turn_on(project) as turn:
        turn.read(doors.RECORDINGS)
        turn.read(doors.LABELS)
        turn.stage("labels", await_batch)
        turn.stage("quality", check_quality)
