"""What every run does around its tasks: hold the lease, commit each result, and tell people."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from importlib import import_module

from robot_flywheel import progress
from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.config.settings import Settings
from robot_flywheel.errors import FlywheelError, Refused
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.consistency import check_settings
from robot_flywheel.orchestration.observer import Observer
from robot_flywheel.stage.context import Context
from robot_flywheel.stage.task import Task
from robot_flywheel.state.lease import Busy, Lease, hold
from robot_flywheel.state.message import one_line
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Record, Stage
from robot_flywheel.state.report_file import page_is_due, update_pages
from robot_flywheel.state.steps import stage_due
from robot_flywheel.state.transitions import Result, after_stage, opened
from robot_flywheel.tasks.read_inbox import read_inbox

PATIENCE = timedelta(hours=12)
"""How long a flow waits for another process to finish with the project."""


class FlowSession:
    """Each method does its step only if that step is due, so any flow may be run at any time."""

    def __init__(self, lease: Lease, observer: Observer) -> None:
        self.lease, self.project, self._observer = lease, lease.project, observer
        self.happened: list[tuple[str, str]] = []
        self._carried: dict[str, object] = {}

    @property
    def record(self) -> Record:
        return self.lease.record

    def open(self) -> None:
        settings = self.record.queued or self.freeze(self.project.settings)
        record = opened(self.record, settings, datetime.now(UTC))
        self.commit(record, "open", f"Cycle {len(record.cycles)} is open.")

    def freeze(self, settings: Settings) -> str:
        check_settings(self.project, self.record)
        return self.project.objects.put(settings.model_dump_json().encode())

    def read(self, door: str) -> None:
        if unread(self.project, self.record, [door]):
            check_settings(self.project, self.record)
            record, summary = read_inbox(self.lease, door)
            self.commit(record, door, summary)

    def stage(self, stage: Stage) -> None:
        """Runs the task in `tasks/STAGE.py`."""
        began = datetime.now(UTC)
        if stage_due(self.record, began) == stage:
            context = Context(self.project, self.record, stage, began, self._carried)
            result = task_of(stage)(context)
            span = began, datetime.now(UTC)
            record = after_stage(self.record, stage, result, self.project.objects, span)
            self.commit(record, f"{stage}, {result.status}", one_line(result), context.data)
            for warning in result.warnings.values():
                self.tell(f"{stage}, warning", warning)

    def commit(
        self, record: Record, what: str, summary: str, data: ProjectData | None = None
    ) -> None:
        before = self.record
        self.lease.commit(record)
        publish(self.lease)
        self.tell(what, summary)
        if record.cycles != before.cycles:
            self.report(data)
        self._observer.changed(self.project, before, record)

    def report(self, data: ProjectData | None = None) -> None:
        if page_is_due(self.project, self.record):
            from robot_flywheel.tasks.report import leave_report

            leave_report(self.lease, data)

    def announce(self) -> None:
        """Have the reports open with what runs now, and tell of decisions that changed it."""
        update_pages(self.project, self.record)
        if self.record.unannounced:
            self.report()
            self._observer.decided(self.project, self.record)
            self.lease.commit(self.record.but(unannounced=()))
            self._observer.mirror(self.project, self.record)  # the run may go on for hours

    def tell(self, what: str, summary: str) -> None:
        self.happened.append((what, summary))
        self._observer.told(what, summary)
        progress.say(what, summary)


def task_of(stage: Stage) -> Task[[Context], Result]:
    """It is imported only when it is due, since torch alone takes seconds to load."""
    module = import_module(f"robot_flywheel.tasks.{stage}")
    tasks = [one for one in vars(module).values() if isinstance(one, Task)]
    (own,) = [one for one in tasks if one.fn.__module__ == module.__name__]
    return own


_session: ContextVar[FlowSession | None] = ContextVar("session", default=None)


@contextmanager
def open_session(
    project: str, observer: Observer, patient: bool = True, seize: bool = False
) -> Iterator[FlowSession]:
    """A flow that another calls shares its session. The outermost reports on all of it."""
    if shared := _session.get():
        yield shared
        return
    session = None
    with ExitStack() as held:  # until people are told, or else the next run tells them
        try:
            lease = held.enter_context(hold(project, PATIENCE if patient else timedelta(), seize))
            session = FlowSession(lease, observer)
            held.callback(_session.reset, _session.set(session))
            if lost := lease.abandoned_by:
                lease.abandoned_by = None
                cause = f"Process {lost.pid} on {lost.host} was killed or stalled in mid-run."
                observer.failed(project, [], cause)
            publish(lease)
            session.report()  # one that a crash left undrawn
            yield session
            session.announce()
            observer.mirror(lease.project, lease.record)
        except observer.signals as stop:  # MLflow can catch up next time
            observer.stopped(project, session.happened if session else [], stop)
            raise
        except Refused:
            raise
        except Exception as error:
            if patient or not isinstance(error, Busy):
                cause = str(error) if isinstance(error, FlywheelError) else repr(error)
                observer.failed(project, session.happened if session else [], cause)
            if session:  # its own record is out of date if a rollback took the lease
                observer.mirror(session.project, session.project.record())
            raise
    observer.ended(session.project, session.record, session.happened)
