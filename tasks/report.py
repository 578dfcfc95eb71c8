"""Leaving a cycle's report in the store when a person needs it."""

from robot_flywheel import progress
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.redact import redacted
from robot_flywheel.report.gather import content_of
from robot_flywheel.report.page import render
from robot_flywheel.stage.task import task
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.report_file import put_page


@task(name="draw report")
def leave_report(lease: Lease, data: ProjectData | None = None) -> None:
    """Of the latest cycle. It only tells of the record, so no failure here may stop a cycle."""
    project, record, cycle = lease.project, lease.record, lease.record.cycles[-1]
    try:
        put_page(project, cycle, render(content_of(project, record, cycle.number, data)))
    except Exception as error:  # noqa: BLE001
        cause = f"{type(error).__name__}: {error}. `flywheel report` tries again."
        progress.say("The report was not drawn", redacted(cause))
