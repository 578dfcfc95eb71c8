"""The watch on production, in a cycle or between two."""

from robot_flywheel.flows.naming import named_flow
from robot_flywheel.flows.parameters import ProjectFolder
from robot_flywheel.flows.turn import Turn, turn_on
from robot_flywheel.project import decisions
from robot_flywheel.project.record import FLYWHEEL
from robot_flywheel.project.steps import unwatched
from robot_flywheel.tasks.watch import measured_again, watch_production


@named_flow
def watch(project: ProjectFolder = ".") -> None:
    """Raise an alarm if production has changed, and open a cycle or roll back if so set."""
    with turn_on(project) as turn:
        _roll_back(turn)  # one that a crash left undone
        if unwatched(turn.record):
            _look(turn)
            _roll_back(turn)


def _look(turn: Turn) -> None:
    found, open_early = watch_production(turn.lease)
    raised = found.raised_since(turn.record.watch)
    record = measured_again(turn.project, turn.record).but(watch=found)
    summary = " ".join(alarm.message for alarm in raised) or "No new alarm."
    if open_early and not record.queued:
        record = record.but(queued=turn.freeze(turn.project.settings))
        summary += " A cycle opens early."
    turn.commit(record, "watch", summary)


def _roll_back(turn: Turn) -> None:
    if (fall := turn.record.watch.roll_back) is None:
        return
    if fall.release and fall.release == turn.record.deployment.production:
        reason = "Success fell clearly after its promotion."
        done = decisions.rollback(turn.lease, fall.release, reason, FLYWHEEL, fall.message)
        turn.tell("rollback", done)
    turn.lease.commit(turn.record.but(watch=turn.record.watch.but(roll_back=None)))
