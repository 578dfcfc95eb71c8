"""Reading an inbox."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from robot_flywheel.project.deliveries import Taken
from robot_flywheel.project.intake import take_labels, take_outcomes, take_recordings
from robot_flywheel.project.lease import Lease
from robot_flywheel.store import doors

_READERS = {
    doors.RECORDINGS: take_recordings,
    doors.LABELS: take_labels,
    doors.OUTCOMES: take_outcomes,
}


@task(name="read inbox", task_run_name="read {door}", cache_policy=NO_CACHE, persist_result=False)
def read_inbox(lease: Lease, door: str) -> Taken:
    return _READERS[door](lease.project, lease.record)
