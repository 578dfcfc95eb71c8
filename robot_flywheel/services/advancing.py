"""Moving a project on from outside Prefect, starting Prefect only if there is work."""

from datetime import UTC, datetime
from pathlib import Path

from robot_flywheel.project.inbox import unread
from robot_flywheel.project.lease import Busy, hold
from robot_flywheel.project.project import Project
from robot_flywheel.project.status import Standing, standing
from robot_flywheel.project.steps import next_step
from robot_flywheel.services.environment import prepare_prefect
from robot_flywheel.tracking.sync import catch_up, is_behind


def advance_project(folder: Path, open_next: bool = False) -> Standing:
    """`open_next` first opens a cycle if none is open."""
    project = Project(folder)
    record = project.record()
    opening = open_next and record.open_cycle is None
    work = opening or next_step(record, unread(project, record), datetime.now(UTC))
    if not work and not is_behind(project, record):
        return standing(project)

    from robot_flywheel.project.checks import check_settings

    check_settings(project, record)
    try:
        with hold(folder) as lease:
            if not work:
                catch_up(project, lease.record)
                return standing(project, lease.record)
            prepare_prefect(project)
            from robot_flywheel.flows.advance import advance
            from robot_flywheel.flows.open_cycle import open_cycle

            if opening:
                open_cycle(str(project.folder))
            return advance(str(project.folder))
    except Busy:
        return standing(project)
