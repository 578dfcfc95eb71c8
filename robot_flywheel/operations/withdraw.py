"""Taking back a bad batch or recording. It stays on the record, and nothing counts it again."""

from collections.abc import Sequence
from typing import NamedTuple

from robot_flywheel.catalogue.lineage import releases_among, uses
from robot_flywheel.catalogue.project_data import ProjectData, batch_of, corrections_of
from robot_flywheel.errors import InputError, choices
from robot_flywheel.inbox.deliveries import deliveries_read
from robot_flywheel.operations.decisions import cancelled, decide
from robot_flywheel.outcomes.matching import recordings_named
from robot_flywheel.state.lease import Lease
from robot_flywheel.state.record import Record
from robot_flywheel.store import folders


class Withdrawal(NamedTuple):
    what: str
    releases: list[str]
    """Those that learned from it. Rolling one back is the owner's decision."""


def withdraw(lease: Lease, batch: str, corrections: bool, reason: str, who: str) -> Withdrawal:
    project, record = lease.project, lease.record
    ledger = ProjectData(project, record).ledger
    cycles = {f"cycle-{cycle.number}": cycle.number for cycle in record.cycles}
    known = {batch_of(label) for label in ledger.labels} | cycles.keys()
    if batch not in known:
        return _withdraw_recordings(lease, batch, sorted(known), reason, who)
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


def recordings_in(data: ProjectData, name: str) -> list[str]:
    """Those at or under that path of the inbox, or else all that a sheet could mean by it."""
    roots = data.catalogue.table["recording"].unique().tolist()
    tail = name.rpartition(f"{folders.RECORDINGS}/")[2].strip("/")
    under = [one for one in roots if f"{one}/".startswith(f"{folders.RECORDINGS}/{tail}/")]
    return under or recordings_named(tail, roots)


def bring_back(lease: Lease, name: str, reason: str, who: str) -> None:
    """Undo the withdrawal of a recording."""
    project, record = lease.project, lease.record
    project_data = ProjectData(project, record)
    roots = [root for root in recordings_in(project_data, name) if root in record.data.withdrawn]
    read = deliveries_read(project, record, folders.RECORDINGS)
    if not roots:
        raise InputError(f"No recording called {name!r} was withdrawn with `flywheel withdraw`.")
    if gone := [root for root in roots if root not in read]:
        raise InputError(f"Put {project.store.locate(gone[0])} back and run `advance` first.")
    table = project_data.catalogue.table
    # Version 1 did not list a recording's episodes.
    there = (read[root].episodes or table.index[table["recording"].eq(root)] for root in roots)
    data = project_data.catalogue.restore([one for ids in there for one in ids]).counted_in(
        record.data
    )
    withdrawn = {key: length for key, length in data.withdrawn.items() if key not in roots}
    record = record.but(data=data.but(withdrawn=withdrawn))
    decide(lease, record, who, "correct", None, f"{name} counts again. {reason}".strip(), "")


def _withdraw_recordings(
    lease: Lease, name: str, batches: Sequence[str], reason: str, who: str
) -> Withdrawal:
    project, record = lease.project, lease.record
    project_data = ProjectData(project, record)
    table, roots = project_data.catalogue.table, recordings_in(project_data, name)
    if not roots:
        names = [one.removeprefix(f"{folders.RECORDINGS}/") for one in table["recording"].unique()]
        raise InputError(
            f"There is no batch {name!r}, and no such recording has been read. "
            f"{choices(name, [*batches, *names])}"
        )
    episodes = table.index[table["recording"].isin(roots)]
    tainted = releases_among(use for use in uses(project, record) if use.source.episode in episodes)
    data = project_data.catalogue.withdraw(episodes).counted_in(record.data)
    record = record.but(data=data.but(withdrawn=data.withdrawn | dict.fromkeys(roots, len(table))))
    where = roots[0] if len(roots) == 1 else f"{len(roots):,} recordings called {name}"
    return _decided(lease, record, f"{len(episodes):,} episodes of {where}", tainted, reason, who)


def _decided(
    lease: Lease, record: Record, name: str, tainted: list[str], reason: str, who: str
) -> Withdrawal:
    if record.open_cycle and record.open_cycle.candidate in tainted:
        record = cancelled(record, f"Its candidate learned from {name}, now withdrawn.")
    decide(lease, record, who, "withdraw", None, f"{name}. {reason}".strip(), "")
    return Withdrawal(name, tainted)
