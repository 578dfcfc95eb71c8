"""What the owner decides: opening a cycle, approving, cancelling and rolling back."""

import getpass
from datetime import UTC, datetime, timedelta

from robot_flywheel.errors import InputError
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.publish import publish
from robot_flywheel.project.record import Cycle, Decision, Deployment, Record
from robot_flywheel.project.steps import current_wait
from robot_flywheel.project.transitions import concluded, deployed, opened


def new_quarter(record: Record, settings: str, now: datetime) -> tuple[Record, str]:
    """Open a cycle. There are never two: if last quarter's is still open, this one follows it."""
    cycle = record.open_cycle
    if cycle is None:
        return opened(record, settings, now), f"Cycle {len(record.cycles) + 1} is open."
    if _quarter(cycle.opened_at) == _quarter(now):
        return record, f"Cycle {cycle.number} opened this quarter and is still open."
    record = record.but(queued=settings)
    if (wait := current_wait(record)) and wait.awaited == "canary":
        reason = (
            f"{cycle.stages['canary'].summary.split('. ')[0]}. The canary outlived its quarter."
        )
        return concluded(record, "inconclusive", reason, now), reason
    return record, f"Cycle {cycle.number} is still open. The next opens when it closes."


def quarter_missed(record: Record, now: datetime) -> bool:
    """The run that should have opened this quarter's cycle has had a day, and did not."""
    if not record.cycles or record.open_cycle:
        return False
    return _quarter(record.cycles[-1].opened_at) < _quarter(now - timedelta(days=1))


def approve(lease: Lease, release: str | None, who: str | None) -> str:
    record, cycle = lease.record, lease.record.open_cycle
    if not (cycle and (wait := current_wait(record)) and wait.awaited == "approval"):
        raise InputError("No release is waiting for approval. See `flywheel status`.")
    if release and release != cycle.candidate:
        raise InputError(f"{cycle.candidate} is waiting for approval, not {release}.")
    return decide(lease, record, who, "approve", cycle.candidate, "", f"approved {cycle.candidate}")


def to_cancel(record: Record) -> Cycle:
    if record.open_cycle is None:
        raise InputError("No cycle is open, so there is nothing to cancel.")
    return record.open_cycle


def to_roll_back(record: Record, release: str) -> str | None:
    """Naming the release makes a repeated request harmless."""
    production = record.deployment.production
    if release and release != production:
        raise InputError(f"{production} is in production, not {release}. Nothing was rolled back.")
    if not record.replaced:
        raise InputError("No earlier release has been in production, so there is none to restore.")
    return production


def cancel(lease: Lease, reason: str, who: str | None) -> str:
    record, cycle = lease.record, to_cancel(lease.record)
    record = cancelled(record, f"Cancelled. {reason}".strip())
    return decide(lease, record, who, "cancel", None, reason, f"cancelled cycle {cycle.number}")


def rollback(lease: Lease, release: str, reason: str, who: str | None, evidence: str = "") -> str:
    record = lease.record
    withdrawn = to_roll_back(record, release)
    *earlier, restored = record.replaced
    if record.open_cycle:  # its figures and its test are about a release that no longer runs
        record = cancelled(record, f"{withdrawn} was rolled back.")
    record = deployed(record, Deployment(production=restored)).but(replaced=earlier)
    done = f"rolled production back from {withdrawn} to {restored}"
    return decide(lease, record, who, "rollback", withdrawn, reason, done, evidence)


def cancelled(record: Record, reason: str) -> Record:
    record = concluded(record, "cancelled", reason, datetime.now(UTC))
    return deployed(record, Deployment(production=record.deployment.production))


def decide(
    lease: Lease,
    record: Record,
    who: str | None,
    action: str,
    release: str | None,
    reason: str,
    done: str,
    evidence: str = "",
) -> str:
    """Robots see the effect before this returns."""
    decision = Decision(
        at=datetime.now(UTC),
        who=who or getpass.getuser(),
        action=action,
        cycle=len(record.cycles),
        release=release,
        reason=reason,
        evidence=evidence,
    )
    lease.commit(record.but(decisions=(*record.decisions, decision)))
    publish(lease)
    return f"{decision.who} {done}."


def _quarter(moment: datetime) -> tuple[int, int]:
    return moment.year, (moment.month - 1) // 3
