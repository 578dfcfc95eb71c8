"""Running the production monitor, and acting on its alarms."""

from robot_flywheel.gate.remeasure import measured_again
from robot_flywheel.operations import decisions
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.state.record import FLYWHEEL
from robot_flywheel.state.steps import unmonitored
from robot_flywheel.tasks.monitor import monitor_production


def watch_and_act(session: FlowSession) -> None:
    _roll_back(session)  # one that a crash left undone
    if unmonitored(session.record):
        _look(session)
        _roll_back(session)


def _look(session: FlowSession) -> None:
    found, open_early = monitor_production(session.lease)
    raised = found.raised_since(session.record.watch)
    record = measured_again(session.project, session.record).but(watch=found)
    summary = " ".join(alarm.message for alarm in raised) or "No new alarm."
    if open_early and not record.queued:
        record = record.but(queued=session.freeze(session.project.settings))
        summary += " A cycle opens early."
    session.commit(record, "monitor", summary)


def _roll_back(session: FlowSession) -> None:
    if (fall := session.record.watch.roll_back) is None:
        return
    if fall.release and fall.release == session.record.deployment.production:
        reason = "Success fell clearly after its promotion."
        done = decisions.rollback(session.lease, fall.release, reason, FLYWHEEL, fall.message)
        session.tell("rollback", done)
    session.lease.commit(session.record.but(watch=session.record.watch.but(roll_back=None)))
