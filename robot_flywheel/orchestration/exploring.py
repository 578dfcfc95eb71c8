"""Keeping the robots' permit to explore up to date."""

from robot_flywheel.monitoring.exploration import reviewed
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.state.permit import review_is_due
from robot_flywheel.state.publish import publish


def review_exploration(session: FlowSession) -> None:
    if not review_is_due(session.project, session.record):
        return
    record = reviewed(session.project, session.record)
    before, now = session.record.exploration.status, record.exploration.status
    if now.code != before.code:
        session.commit(record, "exploration", now.message)
    else:
        session.lease.commit(record)
        publish(session.lease)
