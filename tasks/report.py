"""Leaving a cycle's report in the store when a person needs it."""

from robot_flywheel import progress
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.redact import redacted
from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
from robot_flywheel.stage.task import task
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.report_file import pages_due, put_page, with_present


@task(name="draw report")
def leave_report(lease: Lease, data: ProjectData | None = None) -> None:
    """Those that are due. They only tell of the record, so no failure here may stop a cycle.

    `data` is the latest cycle's.
    """
    project, record = lease.project, lease.record
    for cycle in pages_due(project, record):
        loaded = data if cycle.number == len(record.cycles) else None
        try:
            page = render(content_of(project, record, cycle.number, loaded))
            put_page(project, cycle, with_present(page, record))
        except Exception as error:  # noqa: BLE001
            cause = f"{type(error).__name__}: {error}. `flywheel report` tries again."
            progress.say("The report was not drawn", redacted(cause))
