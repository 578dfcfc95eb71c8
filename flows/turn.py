"""What every flow does around its tasks: hold the lease, commit each result, and tell people."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta

from prefect import get_run_logger
from prefect.exceptions import TerminationSignal

from robot_flywheel import progress
from robot_flywheel.errors import FlywheelError
from robot_flywheel.flows.announce import (
    announce_change,
    announce_failure,
    announce_stop,
    leave_artifact,
)
from robot_flywheel.project.checks import check_settings
from robot_flywheel.project.holdings import Holdings
from robot_flywheel.project.inbox import unread
from robot_flywheel.project.lease import Busy, Lease, hold
from robot_flywheel.project.pages import page_is_due
from robot_flywheel.project.publish import publish
from robot_flywheel.project.record import Record, Stage
from robot_flywheel.project.settings import Settings
from robot_flywheel.project.steps import stage_due
from robot_flywheel.project.transitions import Result, after_stage, opened
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.intake import read_inbox
from robot_flywheel.tasks.report.page import leave_report
from robot_flywheel.tracking.sync import catch_up

PATIENCE = timedelta(hours=12)
"""How long a flow waits for another process to finish with the project."""


class Turn:
    """Each method does its step only if that step is due, so any flow may be run at any time."""

    def __init__(self, lease: Lease) -> None:
        self.lease, self.project = lease, lease.project
        self.happened: list[tuple[str, str]] = []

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

    def stage(self, stage: Stage, task: Callable[[Context], Result]) -> None:
        began = datetime.now(UTC)
        if stage_due(self.record, began) == stage:
            result = task(context := Context(self.project, self.record, stage, began))
            span = began, datetime.now(UTC)
            record = after_stage(self.record, stage, result, self.project.objects, span)
            self.commit(record, f"{stage}, {result.status}", result.summary, context.held)

    def commit(self, record: Record, what: str, summary: str, held: Holdings | None = None) -> None:
        before = self.record
        self.lease.commit(record)
        publish(self.lease)
        self.tell(what, summary)
        if record.cycles != before.cycles:
            self.report(held)
        announce_change(self.project, before, record)

    def report(self, held: Holdings | None = None) -> None:
        if page_is_due(self.project, self.record):
            leave_report(self.lease, held)

    def tell(self, what: str, summary: str) -> None:
        self.happened.append((what, summary))
        get_run_logger().info("%s: %s", what, summary)
        progress.say(what, summary)


_turn: ContextVar[Turn | None] = ContextVar("turn", default=None)


@contextmanager
def turn_on(project: str, patient: bool = True, seize: bool = False) -> Iterator[Turn]:
    """A flow that another calls shares its turn. The outermost one reports on the whole of it."""
    if shared := _turn.get():
        yield shared
        return
    turn = None
    with ExitStack() as held:  # until people are told, or else the next run tells them
        try:
            lease = held.enter_context(hold(project, PATIENCE if patient else timedelta(), seize))
            turn = Turn(lease)
            held.callback(_turn.reset, _turn.set(turn))
            if lost := lease.abandoned_by:
                lease.abandoned_by = None
                cause = f"Process {lost.pid} on {lost.host} was killed or stalled in mid-run."
                announce_failure(project, [], cause)
            publish(lease)
            turn.report()  # one that a crash left undrawn
            yield turn
            catch_up(lease.project, lease.record)
        except (TerminationSignal, KeyboardInterrupt) as stop:  # MLflow can catch up next time
            by = "SIGTERM" if isinstance(stop, TerminationSignal) else "Ctrl-C"
            announce_stop(project, turn.happened if turn else [], by)
            raise
        except Exception as error:
            if patient or not isinstance(error, Busy):
                cause = str(error) if isinstance(error, FlywheelError) else repr(error)
                announce_failure(project, turn.happened if turn else [], cause)
            if turn:
                catch_up(turn.project, turn.record)
            raise
    leave_artifact(turn.project, turn.record, turn.happened)
