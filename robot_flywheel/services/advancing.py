"""Moving a project on from a command: in a flow run if there is a server, and plainly if not."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.operations.edits import edits_in
from robot_flywheel.operations.hurry import can_hurry
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.robot.adapter_pool import reusing_adapters
from robot_flywheel.services.environment import QUIET, needs_prefect, prepare_prefect, set_defaults
from robot_flywheel.services.unserved import advance_unserved
from robot_flywheel.state.action_limits import limits_are_stale
from robot_flywheel.state.lease import Busy, Lease, hold
from robot_flywheel.state.permit import permit_is_stale, review_is_due, withdraw_if_off
from robot_flywheel.state.project import Project
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Record
from robot_flywheel.state.report_file import page_is_due, update_pages
from robot_flywheel.state.steps import next_step
from robot_flywheel.tracking.sync import can_lag, catch_up, is_behind


def advance_project(
    folder: Path, open_next: bool = False, one_shot: bool = False, now: bool = False
) -> ProjectStatus:
    """`open_next` first opens a cycle if none is open, and `now` waits for no label or correction.

    `one_shot` says that this process will not advance again, so MLflow may be loaded in another.
    """
    project = Project(folder)
    record = project.record()
    withdraw_if_off(project, record)
    opening = open_next and record.open_cycle is None
    asked = opening or (now and can_hurry(record)) or edits_in(project, record).lowered
    due = asked or review_is_due(project, record)
    work = due or next_step(record, unread(project, record), datetime.now(UTC))
    behind = record.unannounced or _mlflow_is_due(project, record)
    if not (work or behind or _robots_are_behind(project, record)):
        return project_status(project, record, look_in_inboxes=False)

    set_defaults(QUIET)
    try:
        if work and not needs_prefect(project):
            with _exiting_on_sigterm(), reusing_adapters():
                return advance_unserved(project, opening, one_shot, now)
        check_settings(project, record)
        with _exiting_on_sigterm(), reusing_adapters(), hold(folder) as lease:
            if work:
                return _run_flow(project, opening and lease.record.open_cycle is None, now)
            announce(lease)
            return project_status(project, lease.record)
    except Busy:
        return project_status(project)


def decide(
    folder: Path,
    decision: Callable[[Lease], str],
    urgent: Callable[[Record], object] | None = None,
) -> ProjectStatus:
    """The decision takes effect before the cycle carries on from it.

    An `urgent` one takes the lease from whoever has it, once that check has passed.
    """
    if urgent:
        urgent(Project(folder).record())
    with hold(folder, timedelta(minutes=1), seize=urgent is not None) as lease:
        progress.say("decided", decision(lease))
        try:
            return advance_project(folder, one_shot=True)
        except FlywheelError as error:  # not a failure of the command, which must not be repeated
            progress.say("the decision stands, but `advance` could not carry on", str(error))
            with suppress(FlywheelError):
                _refresh(lease)
            return project_status(lease.project, lease.record, look_in_inboxes=False)


def announce(lease: Lease) -> None:
    """Bring every screen up to date, and do no stage. Events wait while Prefect is down."""
    project = lease.project
    set_defaults(QUIET)
    _refresh(lease)
    if not lease.record.unannounced:
        return
    if not needs_prefect(project):
        lease.commit(lease.record.but(unannounced=()))
        return
    try:
        with _using_prefect(project):
            from robot_flywheel.flows import announce as flow

            flow.announce(str(project.folder))
    except FlywheelError as error:
        progress.say("Prefect was not told", f"{error} Every `advance` tries again.")


def _refresh(lease: Lease) -> None:
    """All that needs no Prefect."""
    publish(lease)
    if page_is_due(lease.project, lease.record):
        from robot_flywheel.tasks.report import leave_report

        leave_report(lease)
    update_pages(lease.project, lease.record)
    catch_up(lease.project, lease.record)


def _robots_are_behind(project: Project, record: Record) -> bool:
    return limits_are_stale(project, record) or permit_is_stale(project, record)


def _mlflow_is_due(project: Project, record: Record) -> bool:
    return is_behind(project, record) and (not can_lag(project, record) or needs_prefect(project))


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


def _run_flow(project: Project, opening: bool, now: bool) -> ProjectStatus:
    with _using_prefect(project):
        from robot_flywheel.flows.advance import advance
        from robot_flywheel.flows.open_cycle import open_cycle

        opened = open_cycle(str(project.folder)) if opening else None
        return opened if opened and not now else advance(str(project.folder), now=now)


@contextmanager
def _using_prefect(project: Project) -> Iterator[None]:
    """Import flows only within it: Prefect reads its address once."""
    prepare_prefect(project)
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        raise FlywheelError(
            f"The Prefect server stopped answering ({error}). Finished stages are kept: "
            "run the command again."
        ) from None
