"""Moving a project on from outside Prefect, starting Prefect only if there is work."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.services.environment import QUIET, is_temporary, prepare_prefect, set_defaults
from robot_flywheel.state.action_limits import limits_are_stale
from robot_flywheel.state.lease import Busy, Lease, hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Record
from robot_flywheel.state.report_file import page_is_due
from robot_flywheel.state.steps import next_step
from robot_flywheel.tracking.sync import catch_up, is_behind, warm_up


def advance_project(folder: Path, open_next: bool = False) -> ProjectStatus:
    """`open_next` first opens a cycle if none is open."""
    project = Project(folder)
    record = project.record()
    opening = open_next and record.open_cycle is None
    work = opening or next_step(record, unread(project, record), datetime.now(UTC))
    if not (work or is_behind(project, record) or limits_are_stale(project, record)):
        return project_status(project, record, look_in_inboxes=False)

    from robot_flywheel.operations.consistency import check_settings

    check_settings(project, record)
    try:
        with _exiting_on_sigterm(), hold(folder) as lease:
            if work:
                return _run_flow(project, opening and lease.record.open_cycle is None)
            publish(lease)
            if page_is_due(project, lease.record):  # a crash came between the commit and the page
                set_defaults(QUIET)
                from robot_flywheel.tasks.report import leave_report

                leave_report.fn(lease)
            catch_up(project, lease.record)
            return project_status(project, lease.record)
    except Busy:
        return project_status(project)


def decide(
    folder: Path,
    decision: Callable[[Lease], str],
    urgent: Callable[[Record], object] | None = None,
) -> ProjectStatus:
    """The decision takes effect before Prefect is started to carry on from it.

    An `urgent` one takes the lease from whoever has it, once that check has passed.
    """
    if urgent:
        urgent(Project(folder).record())
    with hold(folder, timedelta(minutes=1), seize=urgent is not None) as lease:
        progress.say("decided", decision(lease))
        try:
            return advance_project(folder)
        except FlywheelError as error:  # not a failure of the command, which must not be repeated
            progress.say("the decision stands, but `advance` could not carry on", str(error))
            return project_status(lease.project, lease.record, look_in_inboxes=False)


def start_up(project: Project) -> None:
    """The flows and MLflow are loaded while Prefect's server starts."""

    def load() -> None:
        import_module("robot_flywheel.flows.advance")
        warm_up(project)
        gc.freeze()  # or every full collection walks these libraries, for most of a second

    prepare_prefect(project, meanwhile=load)


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Prefect passes the signal on to this handler. The default would leave the lease held."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _run_flow(project: Project, opening: bool) -> ProjectStatus:
    start_up(project)
    import httpx

    from robot_flywheel.flows.advance import advance, watched
    from robot_flywheel.flows.open_cycle import open_cycle

    watched.set(not is_temporary())
    try:
        return open_cycle(str(project.folder)) if opening else advance(str(project.folder))
    except httpx.HTTPError as error:
        raise FlywheelError(
            f"The Prefect server stopped answering ({error}). Finished stages are kept: "
            "run the command again."
        ) from None
