"""Taking back a bad batch. Its labels so far stay in the ledger, and nothing counts them again."""

from robot_flywheel.errors import InputError, choices
from robot_flywheel.project.decisions import cancelled, decide
from robot_flywheel.project.holdings import Holdings, batch_of, corrections_of
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.lineage import releases_among, uses


def withdraw(lease: Lease, batch: str, corrections: bool, reason: str, who: str) -> list[str]:
    """Returns the releases that learned from it. Rolling one back is the owner's decision."""
    project, record = lease.project, lease.record
    ledger = Holdings(project, record).ledger
    cycles = {f"cycle-{cycle.number}": cycle.number for cycle in record.cycles}
    known = {batch_of(label) for label in ledger.labels} | cycles.keys()
    if batch not in known:
        raise InputError(f"There is no batch {batch!r}. {choices(batch, sorted(known))}")
    tainted = releases_among(
        use
        for use in uses(project, record)
        if use.source.batch == batch and (use.source.annotator or corrections)
    )
    withdrawn = record.data.withdrawn | {batch: len(ledger.labels)}
    if corrections and batch in cycles:
        withdrawn[corrections_of(cycles[batch])] = record.data.episodes
    record = record.but(data=record.data.but(withdrawn=withdrawn))
    if record.open_cycle and record.open_cycle.candidate in tainted:
        record = cancelled(record, f"Its candidate learned from {batch}, which was withdrawn.")
    decide(lease, record, who, "withdraw", None, f"{batch}. {reason}".strip(), "")
    return tainted
