"""Taking back a bad batch or recording. It stays on the record, and nothing counts it again."""

from collections.abc import Sequence

from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.matching import recordings_named
from robot_flywheel.project.decisions import cancelled, decide
from robot_flywheel.project.holdings import Holdings, batch_of, corrections_of
from robot_flywheel.project.lease import Lease
from robot_flywheel.project.lineage import releases_among, uses
from robot_flywheel.project.record import Record
from robot_flywheel.store import doors


def withdraw(lease: Lease, batch: str, corrections: bool, reason: str, who: str) -> list[str]:
    """Returns the releases that learned from it. Rolling one back is the owner's decision."""
    project, record = lease.project, lease.record
    ledger = Holdings(project, record).ledger
    cycles = {f"cycle-{cycle.number}": cycle.number for cycle in record.cycles}
    known = {batch_of(label) for label in ledger.labels} | cycles.keys()
    if batch not in known:
        return _withdraw_recording(lease, batch, sorted(known), reason, who)
    tainted = releases_among(
        use
        for use in uses(project, record)
        if use.source.batch == batch and (use.source.annotator or corrections)
    )
    withdrawn = record.data.withdrawn | {batch: len(ledger.labels)}
    if corrections and batch in cycles:
        withdrawn[corrections_of(cycles[batch])] = record.data.episodes
    record = record.but(data=record.data.but(withdrawn=withdrawn))
    return _decided(lease, record, batch, tainted, reason, who)


def recording_named(held: Holdings, name: str) -> list[str]:
    """The one that `name` is the whole or the end of, or all that it fits."""
    roots = held.catalogue.table["recording"].unique().tolist()
    tail = name.rpartition(f"{doors.RECORDINGS}/")[2].strip("/")
    return [one for one in roots if one == f"{doors.RECORDINGS}/{tail}"] or recordings_named(
        tail, roots
    )


def _withdraw_recording(
    lease: Lease, name: str, batches: Sequence[str], reason: str, who: str
) -> list[str]:
    project, record = lease.project, lease.record
    held = Holdings(project, record)
    table, fits = held.catalogue.table, recording_named(held, name)
    if len(fits) != 1:
        roots = fits or table["recording"].unique().tolist()
        names = [one.removeprefix(f"{doors.RECORDINGS}/") for one in roots]
        if fits:
            raise InputError(f"{name!r} fits {len(fits)} recordings. {choices('', names)}")
        raise InputError(
            f"There is no batch {name!r}, and no such recording has been read. "
            f"{choices(name, [*batches, *names])}"
        )
    episodes = table.index[table["recording"].eq(fits[0])]
    tainted = releases_among(use for use in uses(project, record) if use.source.episode in episodes)
    data = held.catalogue.withdraw(episodes).counted_in(record.data)
    record = record.but(data=data.but(withdrawn=data.withdrawn | {fits[0]: len(table)}))
    return _decided(lease, record, fits[0], tainted, reason, who)


def _decided(
    lease: Lease, record: Record, name: str, tainted: list[str], reason: str, who: str
) -> list[str]:
    if record.open_cycle and record.open_cycle.candidate in tainted:
        record = cancelled(record, f"Its candidate learned from {name}, which was withdrawn.")
    decide(lease, record, who, "withdraw", None, f"{name}. {reason}".strip(), "")
    return tainted
