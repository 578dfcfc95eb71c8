"""A session in a flow run, whose logs, events and artifact go to Prefect."""

from contextlib import AbstractContextManager

from prefect import get_run_logger
from prefect.exceptions import TerminationSignal

from robot_flywheel.operations.status import project_status
from robot_flywheel.orchestration import events
from robot_flywheel.orchestration.observer import Happened, Observer
from robot_flywheel.orchestration.session import FlowSession, open_session
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record


def flow_session(
    project: str, patient: bool = True, seize: bool = False
) -> AbstractContextManager[FlowSession]:
    return open_session(project, _PrefectObserver(), patient, seize)


class _PrefectObserver(Observer):
    signals = (KeyboardInterrupt, TerminationSignal)

    def told(self, what: str, summary: str) -> None:
        get_run_logger().info("%s: %s", what, summary)

    def changed(self, project: Project, before: Record, after: Record) -> None:
        events.announce_change(project, before, after)

    def decided(self, project: Project, record: Record) -> None:
        events.announce_decisions(project, record)

    def failed(self, folder: str, happened: Happened, cause: str) -> None:
        events.announce_failure(folder, happened, cause)

    def stopped(self, folder: str, happened: Happened, signal: BaseException) -> None:
        by = "SIGTERM" if isinstance(signal, TerminationSignal) else "Ctrl-C"
        events.announce_stop(folder, happened, by)

    def ended(self, project: Project, record: Record, happened: Happened) -> None:
        events.leave_artifact(project, record, happened)
        get_run_logger().info("%s", project_status(project, record, look_in_inboxes=False).message)
