"""`advance --now`: going on without the labels and corrections that have yet to come."""

from datetime import UTC, datetime

from robot_flywheel.operations.decisions import decide
from robot_flywheel.operations.status import ProjectStatus
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import current_stage, waiting_stage

TO_GO_ON = "To go on with what has come, run `flywheel advance --now`."
_ANSWERS = ("labels", "adjudication")


def can_hurry(record: Record) -> bool:
    cycle, result = record.open_cycle, waiting_stage(record)
    if not (cycle and result and result.wait):
        return False
    return result.wait.awaited in _ANSWERS or current_stage(cycle) == "labels"


def hurry(lease: Lease) -> str:
    """The wait's deadline becomes now, so the stage ends as it would have then."""
    record, result = lease.record, waiting_stage(lease.record)
    assert record.open_cycle and result and result.wait, "only a wait can be cut short"
    cycle, due = record.open_cycle, result.wait.but(deadline=datetime.now(UTC))
    stages = cycle.stages | {current_stage(cycle): result.but(wait=due)}
    record, done = (
        record.with_cycle(cycle.but(stages=stages)),
        f"stopped waiting for {result.wanted}",
    )
    return decide(lease, record, None, "hurry", None, f"It went on without {result.wanted}.", done)


def after_hurrying(status: ProjectStatus) -> ProjectStatus:
    """With a word on any wait that is left."""
    if status.busy:
        note = "--now did nothing: run it again later."
    elif status.waiting_for == "recordings":
        note = "--now cannot go on without episodes."
    else:
        note = "--now never cuts short trials, a canary or an approval." * bool(status.waiting_for)
    return (
        status if status.message.endswith(note) else status.but(message=f"{status.message} {note}")
    )
