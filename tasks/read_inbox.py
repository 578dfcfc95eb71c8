"""Reading an inbox."""

from robot_flywheel.inbox.deliveries import IntakeResult
from robot_flywheel.inbox.intake import ingest_labels, ingest_outcomes, ingest_recordings
from robot_flywheel.stage.task import task
from robot_flywheel.state.lease import Lease
from robot_flywheel.store import folders

_READERS = {
    folders.RECORDINGS: ingest_recordings,
    folders.LABELS: ingest_labels,
    folders.OUTCOMES: ingest_outcomes,
}


@task(name="read inbox", run_name="read {inbox}")
def read_inbox(lease: Lease, inbox: str) -> IntakeResult:
    return _READERS[inbox](lease.project, lease.record)
