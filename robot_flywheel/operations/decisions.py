"""What the owner decides: opening a cycle, answering a verdict, cancelling and rolling back."""

import getpass
from datetime import UTC, datetime, timedelta
from typing import Literal

from robot_flywheel.errors import Refused
from robot_flywheel.evaluation.levels import Grade
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.message import findings, one_line
from robot_flywheel.state.publish import publish
from robot_flywheel.state.record import Cycle, Decision, Deployment, Record, Stage
from robot_flywheel.state.steps import current_stage, current_wait
from robot_flywheel.state.transitions import concluded, deployed, graded, opened, reasons_of

MOST_PAIRS = 10_000


def new_quarter(record: Record, settings: str, now: datetime) -> tuple[Record, str]:
    """Open a cycle. There are never two: if last quarter's is still open, this one follows it."""
    cycle = record.open_cycle
    if cycle is None:
        return opened(record, settings, now), f"Cycle {len(record.cycles) + 1} is open."
    if same_quarter(cycle.opened_at, now):
        return record, f"Cycle {cycle.number} opened this quarter and is still open."
    record = record.but(queued=settings)
    if (wait := current_wait(record)) and wait.awaited == "canary":
        reason = f"The quarter ended before the canary did. {cycle.stages['canary'].summary}"
        return concluded(record, "inconclusive", reason, now, "canary"), reason
    return record, f"Cycle {cycle.number} is still open. The next opens when it closes."


def same_quarter(one: datetime, other: datetime) -> bool:
    return _quarter(one) == _quarter(other)


def quarter_missed(record: Record, now: datetime) -> bool:
    """The run that should have opened this quarter's cycle has had a day, and did not."""
    if not record.cycles or record.open_cycle:
        return False
    return _quarter(record.cycles[-1].opened_at) < _quarter(now - timedelta(days=1))


def approve(lease: Lease, release: str | None, who: str | None) -> str:
    cycle = paused_at("approval", lease.record, release)
    done = f"approved {cycle.candidate}"
    evidence = " ".join(reasons_of(cycle))
    return decide(lease, lease.record, who, "approve", cycle.candidate, "", done, evidence)


def review(
    lease: Lease,
    choice: Literal["extend", "close", "override"],
    release: str | None,
    reason: str,
    who: str | None,
    pairs: int = 0,
) -> str:
    """Answer an inconclusive verdict. No override undoes a rejection."""
    cycle = paused_at("review", lease.record, release)
    if choice == "extend" and (wait := current_wait(lease.record)) and wait.request:
        raise Refused(f"The trials are being extended already, by the plan in {wait.request}.")
    if choice == "override" and not reason.strip():
        raise Refused("An override needs a reason, for the log of decisions. Give one.")
    if choice == "extend" and not 1 <= pairs <= MOST_PAIRS:
        raise Refused(f"An extension has from 1 to {MOST_PAIRS:,} scenes, not {pairs:,}.")
    done = {
        "extend": f"extended the trials of {cycle.candidate} by {pairs:,} scenes",
        "close": f"closed cycle {cycle.number}",
        "override": f"promoted {cycle.candidate} unproven",
    }[choice]
    evidence = " ".join(findings(cycle.stages["review"]))
    added = pairs if choice == "extend" else None
    return decide(lease, lease.record, who, choice, cycle.candidate, reason, done, evidence, added)


def paused_at(stage: Stage, record: Record, release: str | None) -> Cycle:
    cycle, wait = record.open_cycle, current_wait(record)
    what = "approval" if stage == "approval" else "an answer to an inconclusive verdict"
    if not (cycle and wait and current_stage(cycle) in ("review", "approval")):
        raise Refused(f"No release is waiting for {what}. See `flywheel status`.")
    if current_stage(cycle) != stage:
        asked = one_line(cycle.stages[current_stage(cycle)])
        raise Refused(f"The cycle is waiting for another answer. {asked}")
    if release and release != cycle.candidate:
        raise Refused(f"{cycle.candidate} is waiting for {what}, not {release}.")
    return cycle


def to_cancel(record: Record, number: int = 0) -> Cycle:
    """The number keeps a repeated request from cancelling the cycle that was queued behind it."""
    if (cycle := record.open_cycle) is None:
        raise Refused("No cycle is open, so there is nothing to cancel.")
    if number and number != cycle.number:
        raise Refused(f"Cycle {cycle.number} is open, not cycle {number}. Nothing was cancelled.")
    return cycle


def cancel(lease: Lease, reason: str, who: str | None, number: int = 0) -> str:
    record, cycle = lease.record, to_cancel(lease.record, number)
    record = cancelled(record, f"Cancelled. {reason}".strip())
    return decide(lease, record, who, "cancel", None, reason, f"cancelled cycle {cycle.number}")


def to_roll_back(record: Record, release: str) -> str:
    """A repeated request is harmless: only one that names its release goes a second step back."""
    production, last = record.deployment.production, record.last_change
    if release and release != production:
        raise Refused(f"{production} is in production, not {release}. Nothing was rolled back.")
    if not (production and record.replaced):
        raise Refused("No earlier release has been in production, so there is none to restore.")
    if not release and last and last.action == "rollback":
        raise Refused(
            f"{last.who} already rolled back {last.release} on {last.at:%Y-%m-%d at %H:%M} UTC, so "
            f"nothing was done. To withdraw {production} as well, name it: "
            f"`flywheel rollback {production}`."
        )
    return production


def rollback(lease: Lease, release: str, reason: str, who: str | None, evidence: str = "") -> str:
    record = lease.record
    withdrawn = to_roll_back(record, release)
    *earlier, restored = record.replaced
    grade = record.release(withdrawn).grade
    record = switched(record, restored, f"{withdrawn} was rolled back.").but(replaced=earlier)
    why = f"It was rolled back. {reason}".strip()
    record = graded(record, {withdrawn: Grade(level="not deployable", reason=why)})
    done = f"rolled production back from {withdrawn} to {restored}"
    return decide(lease, record, who, "rollback", withdrawn, reason, done, evidence or grade.reason)


def switched(record: Record, production: str, reason: str) -> Record:
    if record.open_cycle:  # its figures and its test are about a release that no longer runs
        record = cancelled(record, reason)
    return deployed(record, Deployment(production=production))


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
    pairs: int | None = None,
) -> str:
    """Robots see the effect before this returns."""
    before = lease.record.deployment.production
    outgoing = None if before == record.deployment.production else before
    decision = Decision(
        at=datetime.now(UTC),
        who=who or getpass.getuser(),
        action=action,
        cycle=len(record.cycles),
        release=release,
        reason=reason,
        evidence=evidence,
        pairs=pairs,
        outgoing=outgoing,
        outgoing_grade=lease.record.release(outgoing).grade if outgoing else None,
    )
    if record.deployment.production != before:
        record = record.but(unannounced=(*record.unannounced, decision))
    lease.commit(record.but(decisions=(*record.decisions, decision)))
    publish(lease)
    return f"{decision.who} {done}."


def _quarter(moment: datetime) -> tuple[int, int]:
    return moment.year, (moment.month - 1) // 3
