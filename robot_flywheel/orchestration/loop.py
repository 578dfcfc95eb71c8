"""Doing each step that is due, until the cycle has to wait."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import cast

from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.orchestration.session import FlowSession
from robot_flywheel.orchestration.watching import watch_and_act
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Stage
from robot_flywheel.state.steps import Step, next_step
from robot_flywheel.store import folders

_INBOXES = {
    "read recordings": folders.RECORDINGS,
    "read labels": folders.LABELS,
    "read outcomes": folders.OUTCOMES,
}


def do_step(session: FlowSession, step: Step) -> None:
    if step == "open":
        session.open()
    elif step == "publish":
        publish(session.lease)
    elif step == "watch":
        watch_and_act(session)
    elif step in _INBOXES:
        session.read(_INBOXES[step])
    else:
        session.stage(cast(Stage, step))


def do_due_steps(
    session: FlowSession, do: Callable[[FlowSession, Step], None] = do_step
) -> ProjectStatus:
    # Each inbox is read once. A robot that never stops delivering must not hold the cycle up.
    to_read = unread(session.project, session.record)
    while step := next_step(session.record, to_read, datetime.now(UTC)):
        do(session, step)
        to_read = unread(session.project, session.record, to_read[1:])
    return project_status(session.project, session.record)
