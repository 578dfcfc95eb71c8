"""Undoing a rollback."""

from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.project.decisions import decide, switched
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.record import Decision, Record
from robot_flywheel.project.transitions import graded


def to_restore(record: Record, release: str, reason: str) -> Decision:
    """The rollback to undo. A release that the gate rejected was never rolled back."""
    if release == record.deployment.production:
        raise InputError(f"{release} is in production already. Nothing was restored.")
    if release not in (withdrawn := record.rolled_back):
        others = choices(release, withdrawn) if withdrawn else "No release is."
        raise InputError(f"{release} is not rolled back, so it cannot be restored. {others}")
    if not reason.strip():
        raise InputError("Restoring a release needs a --reason, for the log of decisions.")
    return withdrawn[release]


def restore(lease: Lease, release: str, reason: str, who: str | None) -> str:
    """It gets back the level that it had."""
    record = lease.record
    undone = to_restore(record, release, reason)
    overridden = any((one.action, one.release) == ("override", release) for one in record.decisions)
    grade = undone.outgoing_grade or Grade(
        reason="Its rollback kept no level. The next cycle measures it again.", unproven=overridden
    )
    record = graded(switched(record, release, f"{release} was restored."), {release: grade})
    record = record.but(watch=record.watch.but(roll_back=None))
    evidence = f"{undone.who} had rolled it back. {undone.reason}".strip()
    done = f"restored {release} to production, at the level {grade.level}"
    return decide(lease, record, who, "restore", release, reason, done, evidence)
