"""Telling the robots whether they may explore."""

from contextlib import suppress

from robot_flywheel.errors import InputError
from robot_flywheel.state.exploration import ExplorationState
from robot_flywheel.state.project import Project, fingerprint
from robot_flywheel.state.record import Record
from robot_flywheel.store.base import Conflict
from robot_flywheel.store.permit import PERMIT, Permit
from robot_flywheel.store.selection import read_to_replace


def period_start(record: Record) -> int:
    """The catalogue's first row that no cycle has collected. One budget covers the rest."""
    last = record.cycles[-1] if record.cycles else None
    return last.rows[last.conclusion != "cancelled"] if last else 0


def permit_inputs(project: Project, record: Record) -> str:
    data, settings = record.data, project.settings.exploration
    return fingerprint(
        [data.catalogue, data.line_results, record.deployment, period_start(record), settings]
    )


def review_is_due(project: Project, record: Record) -> bool:
    if record.exploration == ExplorationState() and not project.settings.exploration.share:
        return False
    return record.exploration.inputs != permit_inputs(project, record)


def permit_is_stale(project: Project, record: Record) -> bool:
    """Whether robots have another permit than the one that was last decided."""
    wanted = _wanted(project, record)
    return bool(wanted.revision) and read_to_replace(project.store, PERMIT, Permit)[0] != wanted


def publish_permit(project: Project, record: Record) -> None:
    if not (wanted := _wanted(project, record)).revision:
        return
    published, tag = read_to_replace(project.store, PERMIT, Permit)
    # The revision keeps a process that stalled from undoing a later decision.
    if published == wanted or published.revision > wanted.revision:
        return
    # It may have been turned off while a long stage ran.
    if wanted.allowances and not _is_still_on(project):
        wanted = Permit(revision=wanted.revision)
    with suppress(Conflict):  # the next `advance` looks again
        project.store.swap(PERMIT, wanted.model_dump_json(indent=2).encode(), tag)


def withdraw_if_off(project: Project, record: Record) -> None:
    """It needs no lease, so that turning exploration off never waits for training to end."""
    if not project.settings.exploration.share:
        publish_permit(project, record)


def _wanted(project: Project, record: Record) -> Permit:
    permit = record.exploration.permit
    return permit if project.settings.exploration.share else Permit(revision=permit.revision)


def _is_still_on(project: Project) -> bool:
    try:
        return Project(project.folder).settings.exploration.share > 0
    except InputError:
        return False
