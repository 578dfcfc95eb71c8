"""Reading an inbox into the record."""

from collections.abc import Iterable
from dataclasses import dataclass
from posixpath import basename

from robot_flywheel.catalogue.project_data import ProjectData, TrialOutcomes
from robot_flywheel.inbox.change_log import changes_to_log
from robot_flywheel.inbox.deliveries import InboxScan, IntakeResult
from robot_flywheel.inbox.listing import deliveries
from robot_flywheel.inbox.recordings import RecordingsSync
from robot_flywheel.inbox.results import (
    outcome_sheets,
    results_after,
    trials_after,
    unmatched_rows,
)
from robot_flywheel.inbox.sheet_order import Claim, mark_read, new_sheets
from robot_flywheel.labels.label import Label
from robot_flywheel.labels.ledger import Export
from robot_flywheel.labels.quality.rulings import is_adjudication
from robot_flywheel.labels.read import read_delivery
from robot_flywheel.outcomes.line_results import LineResult, dump_results
from robot_flywheel.state.project import Project
from robot_flywheel.state.record import Record
from robot_flywheel.state.steps import current_wait
from robot_flywheel.store import folders


def ingest_recordings(project: Project, record: Record, encode: bool = True) -> IntakeResult:
    scan, before = (
        InboxScan(project, record, folders.RECORDINGS),
        ProjectData(project, record).catalogue,
    )
    sync = RecordingsSync(scan, before, encode)
    sync.run()
    after = sync.catalogue
    data = after.counted_in(record.data)
    logged = changes_to_log(project, record, before.table, after.table)
    new = after.table.iloc[len(before.table) :]
    summary = f"Read {len(new):,} new episodes, {new['frames'].sum():,} frames."
    summary += "".join(f" {one.reason}" for one in logged)
    if back := len(before.withdrawn - after.withdrawn):
        summary += f" {back:,} withdrawn episodes are back."
    summary += "".join(f" {note}" for note in sync.notes)
    summary += sync.viewer.note() if sync.viewer else ""
    summary += _warnings(scan, new["recording"].unique())
    record = record.but(data=data, decisions=(*record.decisions, *logged))
    return _with_unmatched(scan, record, summary)


def _warnings(scan: InboxScan, roots: Iterable[str]) -> str:
    """Warnings of lost data, which someone who copies files to the inbox would not see."""
    first: dict[str, str] = {}
    for root in roots:
        for finding in scan.read[root].findings if root in scan.read else ():
            if finding.kind in ("no_takeover", "continuous", "unread_feature", "stale_pointer"):
                first.setdefault(finding.message, basename(root))
    text = "".join(f" {name}: {message}" for message, name in list(first.items())[:5])
    return text + (f" `flywheel inspect` shows {len(first) - 5:,} more." if len(first) > 5 else "")


def ingest_labels(project: Project, record: Record) -> IntakeResult:
    scan, project_data = InboxScan(project, record, folders.LABELS), ProjectData(project, record)
    frames = project_data.catalogue.table["frames"].to_dict()
    known = project.settings.taxonomy, frames, project.settings.channels

    def parse(data: bytes, name: str) -> list[Label | _ExportRow]:
        read = read_delivery(data, name, *known)
        return [one if isinstance(one, Label) else _ExportRow(one) for one in read]

    def stored() -> set[Label | _ExportRow]:
        """A row with no batch was stored under the one that was being asked for."""
        labels = project_data.ledger.labels
        return {*labels, *(one.but(batch=None) for one in labels)}

    sheets = new_sheets(scan, parse, _label_claim, stored)
    news = [one if isinstance(one, Label) else one.export for s in sheets for one in s.news]
    truncated = [one for sheet in sheets for one in sheet.truncated if isinstance(one, Label)]
    # A sheet with no batch column answers whatever is being asked for.
    wait = current_wait(record)
    asked = (
        basename(wait.request) if wait and wait.door == folders.LABELS and wait.request else None
    )
    if asked and is_adjudication(asked):
        # A late answer to the cycle's own batch must not be taken for a ruling.
        experts, own = project.settings.labels.expert_keys, asked.rpartition("-")[0]
        news = [
            one.but(batch=own)
            if isinstance(one, Label) and not one.batch and one.judgement[1] not in experts
            else one
            for one in news
        ]
    ledger = project_data.ledger.retract(truncated).add(news, asked)
    summary = f"Read {len(ledger.labels) - len(project_data.ledger.labels):,} new labels."
    if taken_back := len(ledger.retracted) - len(project_data.ledger.retracted):
        summary += f" {taken_back:,} earlier ones were changed or deleted."
    summary += "".join(f" {w}" for one in news if isinstance(one, Export) for w in one.warnings)
    digest = project.objects.put(ledger.dump()) if ledger.labels else None
    mark_read(scan, sheets)
    data = record.data.but(labels=digest, judgements=len(ledger))
    return scan.done(record.but(data=data), summary)


def ingest_outcomes(project: Project, record: Record) -> IntakeResult:
    scan, project_data = InboxScan(project, record, folders.OUTCOMES), ProjectData(project, record)
    sheets, data, put = outcome_sheets(scan, project_data), record.data, project.objects.put
    if (results := results_after(project_data.line_results, sheets)) != project_data.line_results:
        data = data.but(line_results=put(dump_results(results)))
    for plan, rows in trials_after(project_data, sheets).items():
        stored = put(TrialOutcomes(rows=tuple(rows)).model_dump_json().encode())
        data = data.but(trials=data.trials | {plan: stored})
    mark_read(scan, sheets)
    from_line = [isinstance(row, LineResult) for sheet in sheets for row in sheet.news]
    counts = {"trial outcomes": from_line.count(False), "end-of-line results": sum(from_line)}
    said = " and ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    record, summary = record.but(data=data), f"Read {said or 'no new outcomes'}."
    if any(from_line):
        was, now = (
            project_data.end_of_line.success,
            ProjectData(project, record).end_of_line.success,
        )
        changed = sum(now.get(one) != good for one, good in was.items())
        summary += f" They change the results of {changed:,} episodes." if changed else ""
    return _with_unmatched(scan, record, summary)


@dataclass(frozen=True, eq=False)
class _ExportRow:
    """An export as one row. Its annotations have dates, so the ledger puts exports in order."""

    export: Export


def _label_claim(label: Label | _ExportRow) -> Claim:
    if isinstance(label, _ExportRow):
        return (label,), None
    about = f"the label of {label.episode}", label.judgement, label.batch
    return about, label.but(annotator="", note="")


def _with_unmatched(scan: InboxScan, record: Record, summary: str) -> IntakeResult:
    """Results and recordings come in either order, so each may match or unmatch the other."""
    project, unmatched = scan.project, []
    if record.data.line_results:
        sheets = [entry.key for entry in deliveries(project.store, folders.OUTCOMES)]
        data = ProjectData(project, record)
        unmatched = unmatched_rows(data, project.store, sheets)
        fitted = zip(data.line_results, data.end_of_line.fits, strict=True)
        if (results := [one._replace(matched=id_) for one, id_ in fitted]) != data.line_results:
            stored = project.objects.put(dump_results(results))
            record = record.but(data=record.data.but(line_results=stored))
    news = [one for one in unmatched if one not in record.unmatched]
    return scan.done(record.but(unmatched=unmatched), " ".join([summary, *news]))
