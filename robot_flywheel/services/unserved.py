"""`advance` with no server. The stages are plain calls, and Prefect is not even imported."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime

from robot_flywheel.config.overrides import Overrides
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.orchestration.observer import Observer
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import current_wait
from robot_flywheel.tracking.background import BackgroundMirror
from robot_flywheel.tracking.sync import can_lag

_shared: ContextVar[BackgroundMirror | None] = ContextVar("mirror", default=None)


@contextmanager
def mirrored_meanwhile(project: Project) -> Iterator[None]:
    """For a caller that advances many times: within the block, no run waits for MLflow."""
    with BackgroundMirror(project) as mirror:
        token = _shared.set(mirror)
        try:
            yield
        finally:
            _shared.reset(token)


def advance_unserved(
    project: Project, opening: bool, one_shot: bool, now: bool = False
) -> ProjectStatus:
    """Raises `Busy` if another process has the lease."""
    shared = _shared.get()
    with nullcontext(shared) if shared else BackgroundMirror(project) as mirror:
        if shared or (one_shot and (opening or now or _may_need_mlflow(project))):
            mirror.start()
        # After that has started: these take a second to load.
        from robot_flywheel.orchestration.loop import do_due_steps
        from robot_flywheel.orchestration.session import open_session

        check_settings(project, project.record())
        with hold(project.folder), open_session(str(project.folder), _Unserved(mirror)) as session:
            if opening and session.record.open_cycle is None:
                from robot_flywheel.orchestration.opening import open_with

                open_with(session, Overrides())
            return do_due_steps(session, now=now)


def _may_need_mlflow(project: Project) -> bool:
    """A guess. A wrong one costs only time."""
    record = project.record()
    if not can_lag(project, record):
        return True
    if (wait := current_wait(record)) is None:
        return bool(record.open_cycle or record.queued)
    return wait.door in (None, *unread(project, record)) or wait.deadline <= datetime.now(UTC)


class _Unserved(Observer):
    def __init__(self, mirror: BackgroundMirror) -> None:
        self._mirror = mirror

    def mirror(self, project: Project, record: Record) -> None:
        if not can_lag(project, record):
            self._mirror.send(record)
