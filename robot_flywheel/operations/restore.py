"""Undoing a rollback."""

from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.operations.decisions import decide, switched
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.record import Decision, Record
from robot_flywheel.state.transitions import graded


def to_restore(record: Record, release: str, reason: str) -> Decision:
    """The rollback to undo. A release that the gate rejected was never rolled back."""
    if release == record.deployment.production:
        raise InputError(f"{release} is in production already. Nothing was restored.")
    withdrawn = record.rolled_back | _first_rejected(record)
    if release not in withdrawn:
        others = choices(release, withdrawn) if withdrawn else "No release is."
        raise InputError(f"{release} is not rolled back, so it cannot be restored. {others}")
    if not reason.strip():
        raise InputError("Restoring a release needs a --reason, for the log of decisions.")
    return withdrawn[release]


def _first_rejected(record: Record) -> dict[str, Decision]:
    """A first release that version 1 rejected only for its success rate may run supervised."""
    if record.deployment.production:
        return {}
    unvetoed = {
        cycle.candidate
        for cycle in record.cycles
        if (trials := cycle.stages.get("trials")) and trials.status == "failed"
        if trials.metrics.get("vetoes") == 0
    }
    rejections = (one for one in record.decisions if one.action == "reject")
    return {str(one.release): one for one in rejections if one.release in unvetoed}


def restore(lease: Lease, release: str, reason: str, who: str | None) -> str:
    """It gets back the level that it had."""
    record = lease.record
    undone = to_restore(record, release, reason)
    overridden = any((one.action, one.release) == ("override", release) for one in record.decisions)
    grade = undone.outgoing_grade or Grade(
        reason="No level was kept for it. The next cycle measures it again.", unproven=overridden
    )
    record = graded(switched(record, release, f"{release} was restored."), {release: grade})
    record = record.but(watch=record.watch.but(roll_back=None))
    evidence = f"{undone.who} had taken it off the line. {undone.reason}".strip()
    done = f"restored {release} to production, at the level {grade.level}"
    return decide(lease, record, who, "restore", release, reason, done, evidence)
