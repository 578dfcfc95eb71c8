"""Doing each step that is due, until the cycle has to wait."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import cast

from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.edits import edits_in, with_lowered
from robot_flywheel.operations.hurry import can_hurry, hurry
from robot_flywheel.operations.status import ProjectStatus, project_status
from robot_flywheel.orchestration.exploring import review_exploration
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
    session: FlowSession, do: Callable[[FlowSession, Step], None] = do_step, now: bool = False
) -> ProjectStatus:
    """With `now`, it does not stop to wait for labels or corrections."""
    project = session.project
    if lowered := edits_in(project, session.record).lowered:
        said = " and ".join(f"triage.{name} is now {value}" for name, value in lowered.items())
        record = with_lowered(project, session.record, lowered)
        session.commit(record, "settings", f"In this cycle too, {said}.")
    # Each inbox is read once. A robot that never stops delivering must not hold the cycle up.
    to_read = unread(project, session.record)
    while True:
        session.announce()
        if not to_read:
            review_exploration(session)
        if step := next_step(session.record, to_read, datetime.now(UTC)):
            do(session, step)
            to_read = unread(project, session.record, to_read[1:])
        elif now and can_hurry(session.record):
            session.tell("decided", hurry(session.lease))
        else:
            return project_status(project, session.record)
