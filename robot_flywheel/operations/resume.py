"""Allowing exploration again, after a rise in collisions or damage stopped it."""

from robot_flywheel.errors import InputError
from robot_flywheel.operations.decisions import decide
from robot_flywheel.state.lease import Lease


def resume(lease: Lease, reason: str, who: str | None) -> str:
    """The test for harm begins again. What has been spent of the budget stays spent."""
    record, state = lease.record, lease.record.exploration
    if not state.harm:
        raise InputError(f"No incident has stopped exploration. {state.status.message}")
    if not reason.strip():
        raise InputError("Resuming exploration needs a --reason, for the log of decisions.")
    record = record.but(exploration=state.but(harm="", resumed_at=record.data.episodes, inputs=""))
    release = record.deployment.production
    return decide(lease, record, who, "resume", release, reason, "resumed exploration", state.harm)
